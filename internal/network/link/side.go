package link

import (
	"encoding/binary"
	"slices"
)

// A link has a side channel between its two ends. Its messages are cut into control
// frames, which a broker that does not know them skips.
//
//	frame = controlSide or controlSideEnd, piece...

// Side is what listens on one link's side channel. Its methods run on the link's
// goroutine, and may have the Conn send.
type Side interface {
	// Message receives one message, which it may keep. An error closes the link.
	Message(b []byte) error
	Closed()
}

// SetSide says who listens on the side channels of links from now on.
func (e *Endpoint) SetSide(open func(*Conn) Side) { e.side.Store(&open) }

// SendSide sends a message on the side channel. Only one goroutine at a time may.
func (c *Conn) SendSide(b []byte) {
	for kind := byte(controlSide); kind == controlSide; {
		piece := b[:min(len(b), maxControlBytes-1)]
		if b = b[len(piece):]; len(b) == 0 {
			kind = controlSideEnd
		}
		buf := binary.BigEndian.AppendUint32(c.out.Begin(headerBytes+1+len(piece)), controlBit|uint32(1+len(piece)))
		c.out.End(append(append(buf, kind), piece...))
	}
	c.out.Flush()
}

func (c *Conn) hearSide(piece string, last bool) error {
	if c.side == nil {
		return nil
	}
	if size := len(c.aside) + len(piece); size > MaxFrameBytes {
		return errTooLarge(size, MaxFrameBytes)
	}
	if c.aside = append(c.aside, piece...); !last {
		return nil
	}
	whole := slices.Clip(c.aside)
	c.aside = nil
	return c.side.Message(whole)
}
