package member

import (
	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/network/relay"
	"github.com/weftmq/weft/internal/network/transfer"
)

// paths is the network as package transfer sees it.
type paths struct{ *Member }

func (p paths) Route(to transfer.Peer, d transfer.Destination) (transfer.Route, bool) {
	find := p.Routing.Path
	if d.Way == transfer.Give {
		find = p.Routing.FarPath
	}
	path, ok := find(to, d.Subject())
	return relay.RouteOf(path), ok
}

func (p paths) RouteBack(to transfer.Peer) (transfer.Route, bool) {
	path, ok := p.Routing.UnfilteredPath(to)
	return relay.RouteOf(path), ok
}

func (p paths) Alive(r transfer.Route) bool { return p.Routing.Intact(relay.PathOf(r)) }

func (p paths) Send(r transfer.Route, d transfer.Destination, frame []byte) {
	p.send(relay.Lane, r, d, frame)
}

func (p paths) NewsOf(vhost, queue string) (transfer.News, bool) {
	owner, ok := p.Demand.Owner(demand.Name{VHost: vhost, Name: queue})
	return transfer.News{Peer: owner, Version: p.Routing.Version(owner)}, ok
}

func (p paths) Heard(n transfer.News) bool {
	return n.Peer == p.self || p.Routing.Version(n.Peer) >= n.Version
}
