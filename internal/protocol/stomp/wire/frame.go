// Package wire reads and writes the frames of STOMP 1.0, 1.1 and 1.2.
//
// Nothing here blocks or knows a broker. A decoded frame aliases the input, and
// nothing is sized by a length that has not been checked.
package wire

import "strings"

// Version is a version of STOMP.
type Version uint8

// The versions.
const (
	V10 Version = iota
	V11
	V12
)

var versionNames = [...]string{V10: "1.0", V11: "1.1", V12: "1.2"}

func (v Version) String() string { return versionNames[v] }

// Negotiate returns the highest version in an accept-version header.
func Negotiate(accepted string) (best Version, ok bool) {
	for name := range strings.SplitSeq(accepted, ",") {
		for v := V10; v <= V12; v++ {
			if strings.TrimSpace(name) == v.String() {
				best, ok = max(best, v), true
			}
		}
	}
	return best, ok
}

// Command is the first line of a frame.
type Command string

// The commands.
const (
	Heartbeat   Command = "" // Line ends between frames.
	Connect     Command = "CONNECT"
	Stomp       Command = "STOMP"
	Send        Command = "SEND"
	Subscribe   Command = "SUBSCRIBE"
	Unsubscribe Command = "UNSUBSCRIBE"
	Ack         Command = "ACK"
	Nack        Command = "NACK"
	Begin       Command = "BEGIN"
	Commit      Command = "COMMIT"
	Abort       Command = "ABORT"
	Disconnect  Command = "DISCONNECT"
	Connected   Command = "CONNECTED"
	Message     Command = "MESSAGE"
	Receipt     Command = "RECEIPT"
	Error       Command = "ERROR"
)

var commands = [...]Command{
	Send, Ack, Message, Receipt, Nack, Subscribe, Unsubscribe, Begin, Commit, Abort, Connect, Stomp, Disconnect, Connected, Error,
}

// isHandshake is true of the frames that have no escapes in any version.
func (c Command) isHandshake() bool { return c == Connect || c == Stomp || c == Connected }

// ContentLength is the one header that shapes a frame.
const ContentLength = "content-length"

// Header is one header, with its escapes undone.
type Header struct{ Name, Value []byte }

// Frame is a decoded frame. It is valid until the next call of its Decoder.
type Frame struct {
	Command Command
	Headers []Header // Only the first of each name.
	Body    []byte
}

// Lookup returns a header's value.
func (f *Frame) Lookup(name string) (value []byte, ok bool) {
	for i := range f.Headers {
		if string(f.Headers[i].Name) == name {
			return f.Headers[i].Value, true
		}
	}
	return nil, false
}

// Text returns a copy of a header's value, or "".
func (f *Frame) Text(name string) string {
	value, _ := f.Lookup(name)
	return string(value)
}
