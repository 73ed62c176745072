package config

import "github.com/KimMachineGun/automemlimit/memlimit"

// MachineMemory returns the machine's or the container's memory in bytes,
// whichever is less. It is 0 if neither is known.
func MachineMemory() int64 {
	var totalBytes uint64
	for _, provider := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := provider(); err == nil && (totalBytes == 0 || bytes < totalBytes) {
			totalBytes = bytes
		}
	}
	return int64(totalBytes)
}
