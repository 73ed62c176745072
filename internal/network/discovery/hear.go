package discovery

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/time/rate"
)

const (
	maxDatagramBytes = 1 << 16
	// rejoinAfter is how long a group may be silent before it is joined anew, since
	// nothing tells a socket that its interface has been replaced.
	rejoinAfter = 30 * time.Second
	// LookupPeriod is how often a name's addresses are looked up.
	LookupPeriod = 2 * time.Second
	// An address that a name no longer has is kept for a few look-ups, which may fail.
	lookupLife    = 5 * LookupPeriod
	lookupTimeout = 5 * time.Second
)

// hear passes on what is announced in a search's group. It calls joined after
// its first attempt, whatever came of that.
func (f *Finder) hear(ctx context.Context, s *search, joined func()) {
	g, own := s.origin.Group, ownAddresses{refresh: rate.Sometimes{Interval: time.Second}}
	g.keepOpen(ctx, f.opts.Logger, "hear other brokers", func(working func()) error {
		defer joined()
		on, _, err := g.locate(ctx)
		if err != nil {
			return err
		}
		socket, err := net.ListenMulticastUDP("udp4", on, net.UDPAddrFromAddrPort(g.Address))
		if err != nil {
			return err
		}
		defer func() { _ = socket.Close() }()
		defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
		// The socket also gets what was sent to its port in other groups, on other
		// interfaces or to this machine alone. Not every system can tell those apart.
		packets := ipv4.NewPacketConn(socket)
		_ = packets.SetControlMessage(ipv4.FlagDst|ipv4.FlagInterface, true)
		_ = packets.SetMulticastLoopback(true) // Windows asks the receiver.
		working()
		joined()
		group, buffer := net.IP(g.Address.Addr().AsSlice()), make([]byte, maxDatagramBytes)
		for {
			_ = socket.SetReadDeadline(time.Now().Add(rejoinAfter)) // If it fails, so does the read.
			n, came, from, err := packets.ReadFrom(buffer)
			if errors.Is(err, os.ErrDeadlineExceeded) {
				return nil
			} else if err != nil {
				return err
			}
			if sender, ok := from.(*net.UDPAddr); ok && (came == nil || came.Dst.Equal(group) && (on == nil || came.IfIndex == on.Index)) {
				f.receive(s, buffer[:n], netip.AddrPortFrom(sender.AddrPort().Addr().Unmap(), uint16(sender.Port)), &own)
			}
		}
	})
}

// ownAddresses are this machine's, which can change while it runs.
type ownAddresses struct {
	refresh rate.Sometimes
	list    []net.Addr
}

func (o *ownAddresses) include(ip netip.Addr) bool {
	if ip.IsLoopback() || ip.IsUnspecified() {
		return true
	}
	o.refresh.Do(func() { o.list, _ = net.InterfaceAddrs() })
	return has(o.list, ip.AsSlice())
}

func (f *Finder) receive(s *search, datagram []byte, sender netip.AddrPort, own *ownAddresses) {
	var d artemisDatagram
	var ok bool
	if name := s.origin.Group.ActiveMQName; name != "" {
		d.hint, ok = decodeActiveMQ(name, datagram)
	} else {
		d, ok = decodeArtemis(datagram)
	}
	switch {
	case !ok:
		f.strays.Do(func() {
			f.opts.Logger.Info("ignoring datagrams that are not this group's announcements", "group", s.origin.Group.Address.String(), "from", sender.String())
		})
	case d.start == f.start: // Not by the node's id, which a copy of this broker has too.
	case meansOwnMachine(d.address) && !own.include(sender.Addr()):
		f.unusable.Do(func() {
			f.opts.Logger.Warn("another machine announces an address that only it can use; give its connector a name or address that others can reach",
				"from", sender.Addr().String(), "address", d.address, "connector", d.connector[:min(len(d.connector), 64)])
		})
	default:
		f.note(s, d.hint, sender, s.origin.Timeout)
	}
}

// lookUp passes on the addresses of a name. For a listed name it is quiet, and
// passes them on only if there are several, since that name is dialled as it is.
func (f *Finder) lookUp(ctx context.Context, s *search, hostPort string, listed bool) {
	host, port, _ := net.SplitHostPort(hostPort)
	ticker := time.NewTicker(LookupPeriod)
	defer ticker.Stop()
	for failing := false; ctx.Err() == nil; {
		limited, cancel := context.WithTimeout(ctx, lookupTimeout)
		ips, err := f.opts.LookUp(limited, host)
		cancel()
		if err != nil && !failing && !listed && ctx.Err() == nil {
			f.opts.Logger.Warn("the name gives no brokers yet; looking it up until it does", "name", host, "error", err)
		}
		failing = err != nil
		if !listed || len(ips) > 1 {
			for _, ip := range ips[:min(len(ips), MaxFound)] {
				if address, ok := joinAddress(ip.String(), port); ok {
					f.note(s, hint{address: address}, netip.AddrPort{}, lookupLife)
				}
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}
