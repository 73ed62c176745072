//go:build !unix

package transport

import "io"

// poller leaves every read to the portable path on this system.
type poller struct{}

func (*poller) fill(*Inbound, io.Reader) (polled bool, err error) { return false, nil }
