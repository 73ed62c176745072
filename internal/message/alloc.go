package message

// WithRoom returns a copy of m whose Raw is empty and has room for n bytes. A
// small message and its bytes are one allocation.
func (m *Message) WithRoom(n int) *Message {
	// With the envelope, each of these sizes fills one of the allocator's classes.
	switch {
	case n <= 96:
		return join(m, func(raw *[96]byte) []byte { return raw[:0] })
	case n <= 192:
		return join(m, func(raw *[192]byte) []byte { return raw[:0] })
	case n <= 288:
		return join(m, func(raw *[288]byte) []byte { return raw[:0] })
	case n <= 416:
		return join(m, func(raw *[416]byte) []byte { return raw[:0] })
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
