//go:build !unix

package transport

import "io"

// poller leaves every read to the portable path on this system.
type poller struct{}

func (*poller) fill(*Inbound, io.Reader) (polled bool, err error) { return false, nil }

// pusher leaves every write to the portable path on this system.
type pusher struct{}

func (*pusher) push(io.Writer, []byte) int { return 0 }
