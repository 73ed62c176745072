package link

import "fmt"

// The first byte of a control frame that is no goodbye. Those are printable, so
// the bytes below a space are free for later versions, and unknown ones are skipped.
const (
	controlEcho = iota
	controlEchoReply
	controlTestimony
	controlIntroduction
	controlSide
	controlSideEnd
)

func (c *Conn) sendControl(kind byte, body string) {
	c.out.Send(appendControl(nil, string([]byte{kind})+body))
}

// control acts on a control frame that is not a heartbeat.
func (c *Conn) control(payload string) (goodbye bool, err error) {
	switch kind, body := payload[0], payload[1:]; {
	case kind == controlEcho:
		err = c.answerEcho(body)
	case kind == controlEchoReply:
		c.hearEcho(body)
	case kind == controlTestimony:
		err = c.hearTestimony(body)
	case kind == controlIntroduction:
		c.hearIntroduction(body)
	case kind == controlSide, kind == controlSideEnd:
		err = c.hearSide(body, kind == controlSideEnd)
	case kind >= ' ':
		return true, fmt.Errorf("closed by the peer: %s", printable(payload))
	}
	return false, err
}
