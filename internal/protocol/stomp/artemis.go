package stomp

import (
	"fmt"
	"strings"

	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/stomp/wire"
)

// This file reads destinations as Artemis's clients write them: an address, and a header or a prefix for its side.

const (
	destinationTypeHeader  = "destination-type"
	subscriptionTypeHeader = "subscription-type"
)

// WithPrefixes returns the same server, for a listener whose addresses may start with these prefixes.
func (s *Server) WithPrefixes(prefixes destination.Prefixes) *Server {
	same := *s
	same.prefixes = prefixes
	return &same
}

// isAddress reports whether text is an address of Artemis's, and not one of the other forms.
func (c *conn) isAddress(text string) bool {
	if _, hint := c.server.prefixes.Cut(text); hint != destination.NoHint {
		return true
	}
	for _, prefix := range [...]string{tempQueuePrefix, tempTopicPrefix, remoteTempQueuePrefix, remoteTempTopicPrefix} {
		if strings.HasPrefix(text, prefix) {
			return false
		}
	}
	return c.server.opts.Destinations.ByAddress() && !isDestinationText(text)
}

// resolve returns what the address in t means now, given the header that may name its side.
func (c *conn) resolve(t *target, f *wire.Frame, header string) (err error) {
	hint := destination.NoHint
	switch side, given := f.Lookup(header); {
	case !given:
	case strings.EqualFold(string(side), "ANYCAST"):
		hint = destination.Anycast
	case strings.EqualFold(string(side), "MULTICAST"):
		hint = destination.Multicast
	default:
		return fmt.Errorf("%s is %.40q, not ANYCAST or MULTICAST", header, side)
	}
	t.address, err = c.destinations.Resolve(t.written, hint, c.server.prefixes, header == destinationTypeHeader)
	return err
}

// appendAsWritten appends a MESSAGE's destination in the form in which its subscriber wrote one.
func (c *conn) appendAsWritten(buf []byte, sub *subscription, queue string, m *message.Message) []byte {
	if queue == "" {
		queue = m.Key
	}
	if deaths := m.Deaths(); len(deaths) > 0 {
		address, queue := deaths[0].Origin()
		buf = wire.AppendHeader(wire.AppendHeader(buf, c.version, message.OriginalAddress, address), c.version, message.OriginalQueue, queue)
	}
	address, _, _ := strings.Cut(queue, "::")
	return wire.AppendHeader(buf, c.version, destinationHeader, *sub.prefix+address)
}
