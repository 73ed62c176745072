package network

import "github.com/weftmq/weft/internal/network/link"

// Endpoint returns this broker's end of its links, for those who look for more.
// Its targets are set only by SetLinks.
func (n *Network) Endpoint() *link.Endpoint { return n.endpoint }
