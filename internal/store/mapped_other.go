//go:build !linux

package store

import bolt "go.etcd.io/bbolt"

// initialMapBytes leaves the choice to bbolt: on Windows the file is as large
// as its mapping.
const initialMapBytes = 0

// releaseMapped leaves it to the system to page the checkpoint out.
func releaseMapped(*bolt.Tx) {}
