package message

// WithRoom returns a copy of m whose Raw is empty and has room for n bytes. Up to
// nearly 4 KiB, a message and its bytes are one allocation.
func (m *Message) WithRoom(n int) *Message {
	// With the envelope, and the allocator's header past 512 bytes, each size fills one of its classes.
	switch {
	case n <= 96:
		return join(m, func(raw *[96]byte) []byte { return raw[:0] })
	case n <= 192:
		return join(m, func(raw *[192]byte) []byte { return raw[:0] })
	case n <= 288:
		return join(m, func(raw *[288]byte) []byte { return raw[:0] })
	case n <= 416:
		return join(m, func(raw *[416]byte) []byte { return raw[:0] })
	case n <= 536:
		return join(m, func(raw *[536]byte) []byte { return raw[:0] })
	case n <= 664:
		return join(m, func(raw *[664]byte) []byte { return raw[:0] })
	case n <= 792:
		return join(m, func(raw *[792]byte) []byte { return raw[:0] })
	case n <= 920:
		return join(m, func(raw *[920]byte) []byte { return raw[:0] })
	case n <= 1048:
		return join(m, func(raw *[1048]byte) []byte { return raw[:0] })
	case n <= 1176:
		return join(m, func(raw *[1176]byte) []byte { return raw[:0] })
	case n <= 1304:
		return join(m, func(raw *[1304]byte) []byte { return raw[:0] })
	case n <= 1432:
		return join(m, func(raw *[1432]byte) []byte { return raw[:0] })
	case n <= 1688:
		return join(m, func(raw *[1688]byte) []byte { return raw[:0] })
	case n <= 1944:
		return join(m, func(raw *[1944]byte) []byte { return raw[:0] })
	case n <= 2200:
		return join(m, func(raw *[2200]byte) []byte { return raw[:0] })
	case n <= 2584:
		return join(m, func(raw *[2584]byte) []byte { return raw[:0] })
	case n <= 2968:
		return join(m, func(raw *[2968]byte) []byte { return raw[:0] })
	case n <= 3352:
		return join(m, func(raw *[3352]byte) []byte { return raw[:0] })
	case n <= 3992:
		return join(m, func(raw *[3992]byte) []byte { return raw[:0] })
	}
	apart := *m
	apart.Raw = make([]byte, 0, n)
	return &apart
}

func join[Bytes any](m *Message, slice func(*Bytes) []byte) *Message {
	both := &struct {
		Message
		raw Bytes
	}{Message: *m}
	both.Raw = slice(&both.raw)
	return &both.Message
}
