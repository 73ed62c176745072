package transport

import (
	"context"
	"net"
	"slices"
	"strings"
)

// Opening is the first bytes of a connection, which Serve does not read again.
type Opening [8]byte

// Protocol serves the connections whose opening starts with Prefix. The longest
// prefix wins, so an empty one takes what no other protocol claims.
type Protocol struct {
	Prefix string
	// Match, if not nil, takes the place of Prefix, and wins over every prefix.
	Match func(Opening) bool
	// Disowns, if not nil, says of less than an Opening that no client starts so. Unless
	// another protocol's prefix could follow, the connection is closed without the rest.
	Disowns func(start []byte) bool
	// Serve runs on the connection's own goroutine, and the connection is closed
	// when it returns. ctx ends when the listener closes; ShutdownGrace later the
	// connection is closed under it.
	Serve func(ctx context.Context, conn net.Conn, opening Opening)
	// Start, if not nil, is a Serve that may return early, such as to wait in a Lot. The
	// connection is closed when it calls done, which it must do once, and it must not panic.
	Start func(ctx context.Context, conn net.Conn, opening Opening, done func())
}

// Detect returns the protocol that serves an opening, or nil.
func Detect(protocols []Protocol, opening Opening) (best *Protocol) {
	for i, p := range protocols {
		if p.Match != nil && p.Match(opening) {
			return &protocols[i]
		}
		if p.Match == nil && strings.HasPrefix(string(opening[:]), p.Prefix) && (best == nil || len(p.Prefix) > len(best.Prefix)) {
			best = &protocols[i]
		}
	}
	return best
}

func disowned(protocols []Protocol, start []byte) bool {
	for _, p := range protocols {
		n := min(len(start), len(p.Prefix))
		if (p.Match != nil || p.Prefix[:n] == string(start[:n])) && (p.Disowns == nil || !p.Disowns(start)) {
			return false
		}
	}
	return slices.ContainsFunc(protocols, func(p Protocol) bool { return p.Disowns != nil })
}
