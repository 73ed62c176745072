package discovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"
)

// reopenPause is how long a socket that failed waits to be tried again.
const reopenPause = time.Second

// Group is a multicast group, and the way to it.
type Group struct {
	Address netip.AddrPort
	// Interface is the name of one, or an address or host name that it has.
	// If empty, the routing table chooses.
	Interface string
	// ActiveMQName is empty if the group speaks Artemis's datagram. Otherwise it
	// speaks ActiveMQ's, under this name.
	ActiveMQName string
}

func (g Group) byRoute() bool { return g.Interface == "" || net.ParseIP(g.Interface).IsUnspecified() }

// locate returns the group's interface, or nil for the default one, and the
// address by which it was named, if any.
func (g Group) locate(ctx context.Context) (*net.Interface, net.IP, error) {
	if g.byRoute() {
		return nil, nil, nil
	}
	if named, err := net.InterfaceByName(g.Interface); err == nil {
		return named, nil, nil
	}
	ips, _ := net.DefaultResolver.LookupIP(ctx, "ip4", g.Interface) // A name that does not resolve is no interface's.
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, nil, err
	}
	for _, ip := range ips {
		for _, i := range interfaces {
			addresses, _ := i.Addrs()
			if has(addresses, ip) || ip.IsLoopback() && i.Flags&net.FlagLoopback != 0 {
				return &i, ip, nil
			}
		}
	}
	return nil, nil, errors.New("no interface of this machine has that name or address")
}

func has(addresses []net.Addr, ip net.IP) bool {
	return slices.ContainsFunc(addresses, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

// keepOpen runs use until ctx ends, again after each failure. It logs a failure
// only when its cause is new. use calls working once it has succeeded.
func (g Group) keepOpen(ctx context.Context, logger *slog.Logger, what string, use func(working func()) error) {
	logger, said := logger.With("group", g.Address.String()), ""
	working := func() {
		if said != "" {
			said = ""
			logger.Info("can " + what + " now")
		}
	}
	for {
		err := use(working)
		if ctx.Err() != nil {
			return
		} else if err == nil {
			continue
		}
		if reason := g.explain(ctx, err); reason != said {
			said = reason
			logger.Error("cannot "+what+"; trying again until it works", "reason", reason)
		}
		select {
		case <-time.After(reopenPause):
		case <-ctx.Done():
		}
	}
}

func (g Group) explain(ctx context.Context, err error) string {
	if number, ok := errors.AsType[syscall.Errno](err); ok { // The rest quotes a local port that changes.
		err = number
	}
	where := "the default interface (this machine has " + interfaceNames() + ")"
	if i, _, _ := g.locate(ctx); i != nil {
		where = "the interface " + i.Name
	} else if !g.byRoute() {
		where = fmt.Sprintf("the interface of %q (this machine has %s)", g.Interface, interfaceNames())
	}
	advice := "check the local address and port"
	if errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENODEV) || errors.Is(err, syscall.ENETDOWN) {
		err, advice = errors.New("no route to the group"), "bring it up and add a route for 224.0.0.0/4, or name another by its local address"
	}
	return fmt.Sprintf("%v on %s; %s; where the network has no multicast, use a static list or DNS discovery", err, where, advice)
}

func interfaceNames() string {
	interfaces, _ := net.Interfaces()
	var names []string
	for _, i := range interfaces[:min(len(interfaces), 8)] {
		names = append(names, i.Name)
	}
	return strings.Join(names, ", ")
}
