package node

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/cell"
	"github.com/weftmq/weft/internal/cell/pass"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/store"
)

// This file lets a leader tell clients where the other nodes listen, for the protocols
// that do so. Each node reports its addresses to each new leader, which stores them.

const (
	directoryTable store.Table = 177 // By node.
	// directoryListener takes the reports. No real listener can have that name, so no client can send one.
	directoryListener = "\x00directory"

	reportBytes   = 1 << 20
	reportTimeout = 5 * time.Second
	reportTries   = 3
)

type report struct {
	Node      string            `json:"node"`
	Listeners map[string]string `json:"listeners"`
}

// seat is a node as the clients of one listener reach it.
type seat struct {
	number           int32  // From 1, in the order of the nodes' names.
	address          string // Empty for this node if it is whatever the client dialled.
	leads, reachable bool
}

// addresses returns where each bound listener is reached. One on all interfaces has
// the host of the node's address in its cell, and on a single broker no address.
func (n *Node) addresses() map[string]string {
	all := map[string]string{}
	for _, l := range n.bound {
		host, port, _ := config.SplitAddress(l.Address) // It is bound.
		if net.ParseIP(host).IsUnspecified() {
			host, _, _ = config.SplitAddress(n.started.Cell.Addresses()[n.started.Cell.Node])
		}
		if advertised := n.started.Advertised(l); advertised != "" {
			all[l.Name] = advertised
		} else if n.started.Cell.Enabled() && host != "" {
			all[l.Name] = net.JoinHostPort(host, strconv.Itoa(port))
		}
	}
	return all
}

// seats lists the nodes for a listener's clients. One whose address is not known is out of reach.
func (p *parts) seats(listener string) (seats []seat) {
	n := p.node
	var own string
	if n.ready.Load() {
		own = n.addresses()[listener]
	}
	if n.member == nil {
		return []seat{{1, own, true, true}}
	}
	reported := map[string]string{}
	_ = p.store.Scan(directoryTable, nil, func(_, value []byte) error { // Clients can do without the other nodes.
		var r report
		err := json.Unmarshal(value, &r)
		reported[r.Node] = r.Listeners[listener]
		return err
	})
	nodes := slices.SortedFunc(slices.Values(n.member.cell.Status().Nodes), func(a, b cell.NodeStatus) int { return strings.Compare(a.Name, b.Name) })
	for i, node := range nodes {
		s := seat{int32(i + 1), reported[node.Name], false, node.Reachable && reported[node.Name] != ""}
		if node.Name == n.started.Cell.Node {
			s.address, s.leads, s.reachable = own, true, true
		}
		seats = append(seats, s)
	}
	return seats
}

func (p *parts) majority() int {
	if p.node.member == nil {
		return 1
	}
	return len(p.node.member.cell.Status().Nodes)/2 + 1
}

// keepReporting runs until ctx ends.
func (m *member) keepReporting(ctx context.Context, own report) {
	text, _ := json.Marshal(own) // It has only strings.
	for {
		route := m.cell.Route()
		for range reportTries {
			if route.Leader == "" || m.sendReport(ctx, text) {
				break
			}
		}
		select {
		case <-route.Changed:
		case <-ctx.Done():
			return
		}
	}
}

func (m *member) sendReport(ctx context.Context, text []byte) (taken bool) {
	near, far := net.Pipe()
	_ = near.SetDeadline(time.Now().Add(reportTimeout)) // A pipe takes any.
	served := make(chan struct{})
	go func() {
		defer close(served)
		nowhere := netip.AddrPortFrom(netip.IPv4Unspecified(), 0)
		_ = m.router.Serve(ctx, far, pass.Client{Listener: directoryListener, Remote: nowhere, Local: nowhere})
		_ = far.Close()
	}()
	_, err := near.Write(text)
	if err == nil {
		_, err = near.Read(make([]byte, 1))
	}
	_ = near.Close()
	<-served
	return err == nil
}

// takeReport answers with one byte once the report is stored.
func (p *parts) takeReport(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(reportTimeout)) // If it fails, so does the read.
	var r report
	if json.NewDecoder(io.LimitReader(conn, reportBytes)).Decode(&r) != nil {
		return
	}
	var ops store.Batch
	var known bool
	value, _ := json.Marshal(r)
	_ = p.store.Scan(directoryTable, []byte(r.Node), func(_, stored []byte) error { // If it fails, so does the commit.
		known = known || bytes.Equal(stored, value)
		return nil
	})
	if !known {
		ops.Put(directoryTable, []byte(r.Node), value)
	}
	stored := make(chan error, 1)
	p.store.Commit(&ops, func(err error) { stored <- err })
	if <-stored == nil {
		_, _ = conn.Write([]byte{1})
	}
}
