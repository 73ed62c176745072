package store

import (
	"math/bits"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// initialMapBytes is address space only: 1 GiB on a 64-bit system. To map the
// file anew, bbolt would have to stop its readers.
const initialMapBytes = bits.UintSize / 64 << 30

// releaseMapped takes the checkpoint's pages out of the resident set. They stay
// in the page cache. The open transaction keeps the mapping in place.
func releaseMapped(tx *bolt.Tx) {
	// This is advice: if it fails, the pages merely stay resident.
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED)
}
