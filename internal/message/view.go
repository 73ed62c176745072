package message

// View reads a protocol's raw bytes on behalf of code that does not know the
// protocol. It must not panic on malformed bytes, which another broker may send.
type View interface {
	// Header returns one application header as a Table value.
	Header(m *Message, name string) (value any, ok bool)
	// ReplyTo returns the name of the queue that answers should go to, or "".
	ReplyTo(m *Message) string
}

var views [256]View

// Register names the View of a format. Call it from an init function.
func Register(f Format, v View) { views[f] = v }

// Header returns one application header as a Table value.
func (m *Message) Header(name string) (value any, ok bool) {
	if v := views[m.Format]; v != nil {
		return v.Header(m, name)
	}
	return nil, false
}

// ReplyTo returns the name of the queue that answers should go to, or "".
func (m *Message) ReplyTo() string {
	if v := views[m.Format]; v != nil {
		return v.ReplyTo(m)
	}
	return ""
}
