package discovery

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"time"

	"golang.org/x/net/ipv4"
)

// Announcement is an address of this broker that is sent to a group, at once and
// then each Period.
type Announcement struct {
	Group
	LocalPort int
	TTL       int
	Period    time.Duration
	// Listener is HOST:PORT. If it has no host, it gets the address of the
	// interface by which it leaves, or with TLS this machine's name.
	Listener string
	TLS      bool
	// Label is Artemis's name for the connector, or the scheme of ActiveMQ's URI.
	Label string
}

func (f *Finder) announce(ctx context.Context, a Announcement) {
	a.keepOpen(ctx, f.opts.Logger, "announce this broker", func(working func()) error {
		socket, address, err := a.open(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = socket.Close() }()
		datagram := encodeActiveMQ(a.ActiveMQName, alive, a.Label, address)
		if a.ActiveMQName == "" {
			datagram = artemisDatagram{formatUUID(f.opts.Identity), f.start, a.Label, hint{address: address, tls: a.TLS}}.encode()
		}
		ticker := time.NewTicker(a.Period)
		defer ticker.Stop()
		for {
			if _, err := socket.WriteToUDPAddrPort(datagram, a.Address); err != nil {
				return err
			}
			working()
			select {
			case <-ticker.C:
			case <-ctx.Done():
				if a.ActiveMQName != "" { // A courtesy: silence says the same.
					_, _ = socket.WriteToUDPAddrPort(encodeActiveMQ(a.ActiveMQName, dead, a.Label, address), a.Address)
				}
				return nil
			}
		}
	})
}

// open returns a socket that sends by the right interface, and the address to announce.
func (a Announcement) open(ctx context.Context) (socket *net.UDPConn, address string, err error) {
	by, ip, err := a.locate(ctx)
	if err != nil {
		return nil, "", err
	}
	host, port, _ := net.SplitHostPort(a.Listener)
	if host == "" {
		if host, err = a.ownHost(by, ip); err != nil {
			return nil, "", err
		}
	}
	if socket, err = net.ListenUDP("udp4", &net.UDPAddr{IP: ip, Port: a.LocalPort}); err != nil {
		return nil, "", err
	}
	options := ipv4.NewPacketConn(socket)
	err = cmp.Or(options.SetMulticastTTL(a.TTL), options.SetMulticastLoopback(true))
	if err == nil && by != nil {
		err = options.SetMulticastInterface(by)
	}
	if err != nil {
		return nil, "", errors.Join(err, socket.Close())
	}
	return socket, net.JoinHostPort(host, port), nil
}

func (a Announcement) ownHost(by *net.Interface, ip net.IP) (string, error) {
	if a.TLS { // Certificates seldom name addresses.
		return os.Hostname()
	} else if ip != nil {
		return ip.String(), nil
	}
	if by != nil {
		addresses, err := by.Addrs()
		for _, address := range addresses {
			if network, ok := address.(*net.IPNet); ok && network.IP.To4() != nil {
				return network.IP.String(), nil
			}
		}
		return "", cmp.Or(err, errors.New("there is no IPv4 address"))
	}
	routed, err := net.DialUDP("udp4", nil, net.UDPAddrFromAddrPort(a.Address)) // It sends nothing.
	if err != nil {
		return "", err
	}
	defer func() { _ = routed.Close() }()
	if ip = routed.LocalAddr().(*net.UDPAddr).IP; ip.IsUnspecified() { // A route by loopback has no source address.
		return "127.0.0.1", nil
	}
	return ip.String(), nil
}
