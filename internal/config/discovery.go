package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"time"
)

// Artemis's defaults, which are Weft's too.
const (
	DefaultBroadcastPeriod = 2 * time.Second
	DefaultRefreshTimeout  = 10 * time.Second
	DefaultClusterUser     = "ACTIVEMQ.CLUSTER.ADMIN.USER"
	DefaultClusterPassword = "CHANGE ME!!"
)

const (
	// ClusterPasswordVariable names the environment variable that outranks a file's cluster password.
	ClusterPasswordVariable = "WEFT_CLUSTER_PASSWORD"
	// MaxBroadcasts bounds the broadcasts of one broker.
	MaxBroadcasts = 64
)

// ClusterLogin is what the brokers of a cluster prove to each other. Whoever
// proves it may do all that a link can. The zero value admits nobody.
type ClusterLogin struct {
	User, Password  string
	FromEnvironment bool // The password is that of ClusterPasswordVariable.
}

// NewClusterLogin completes what a file says, of which either part may be
// empty, from the environment and the defaults.
func NewClusterLogin(user, password string) ClusterLogin {
	given := os.Getenv(ClusterPasswordVariable)
	return ClusterLogin{
		User: cmp.Or(user, DefaultClusterUser), Password: cmp.Or(given, password, DefaultClusterPassword), FromEnvironment: given != "",
	}
}

// Public reports whether the password is the one that everybody knows.
func (l ClusterLogin) Public() bool { return l.Password == DefaultClusterPassword }

// Broadcast announces this broker to a multicast group, in Artemis's datagram.
type Broadcast struct {
	Group        string        // IP:PORT.
	LocalAddress string        // Datagrams leave by its interface. Empty: by the routing table.
	LocalPort    int           // Zero: any.
	Period       time.Duration // Zero: DefaultBroadcastPeriod.
	Address      string        // HOST:PORT at which others reach this broker. Empty: the first listener's.
	TLS          bool          // Address expects TLS.
	Connector    string        // The datagram's name for Address. It may be empty.
}

// Hearing says how a link whose Discover is "udp://IP:PORT" listens to that group.
type Hearing struct {
	LocalAddress   string        // The group is heard only on its interface. Empty: by the routing table.
	RefreshTimeout time.Duration // How long an address is kept in silence. Zero: DefaultRefreshTimeout.
}

// GroupURI returns the Link.Discover for an Artemis discovery group at IP:PORT.
func GroupURI(group string) string { return string(ArtemisGroup) + "://" + group }

// CheckGroupAddress reports why ip cannot be that of a multicast group.
func CheckGroupAddress(ip string) error {
	address, err := netip.ParseAddr(ip)
	switch {
	case err != nil || !address.Is4() || !address.IsMulticast():
		return fmt.Errorf("%.64q is not a class D (multicast) address; choose one from 224.0.1.0 to 239.255.255.255, like 231.7.7.7", ip)
	case address.IsLinkLocalMulticast():
		return fmt.Errorf("%s is reserved, as is all from 224.0.0.0 to 224.0.0.255; choose one from 224.0.1.0 to 239.255.255.255, like 231.7.7.7", ip)
	}
	return nil
}

// CheckGroup reports why group cannot be the IP:PORT of a multicast group.
func CheckGroup(group string) error {
	ip, port, err := SplitAddress(group)
	if err != nil || port == 0 {
		return errors.New(`a group needs an address and a port from 1 to 65535, like "231.7.7.7:9876"`)
	}
	return CheckGroupAddress(ip)
}

// CheckLocalAddress reports why host cannot name one of this machine's IPv4 interfaces.
func CheckLocalAddress(host string) error {
	address, err := netip.ParseAddr(host)
	if err == nil && address.Is4() && !address.IsMulticast() || err != nil && hostName.MatchString(host) {
		return nil
	}
	return fmt.Errorf("%.64q is not an IPv4 address or a name of this machine, without a port", host)
}

// CheckRefreshTimeout reports whether a broker that announces itself each period
// would be forgotten in between. A zero stands for the default.
func CheckRefreshTimeout(timeout, period time.Duration) error {
	timeout, period = cmp.Or(timeout, DefaultRefreshTimeout), cmp.Or(period, DefaultBroadcastPeriod)
	if timeout > period {
		return nil
	}
	return fmt.Errorf("the refresh timeout (%v) is not above the broadcast period (%v), so brokers would be forgotten between two announcements; "+
		"raise it to several periods, like %v, or shorten the period", timeout, period, 5*period)
}

// CheckAnnounced reports whether other machines would hear an address that they
// cannot use. It deserves a warning only, as all brokers may be on one machine.
func (b Broadcast) CheckAnnounced() error {
	host, _, err := SplitAddress(b.Address)
	if err != nil || Exposed(b.Address) && !everyInterface(host) || b.LocalAddress != "" && !Exposed(net.JoinHostPort(b.LocalAddress, "0")) {
		return nil
	}
	subject := "this broker"
	if b.Connector != "" {
		subject = fmt.Sprintf("the connector %q", b.Connector)
	}
	return fmt.Errorf("%s announces %s to other machines, which cannot reach it there; give it a name or address of this machine that they can use, "+
		"or, if all brokers run on this one, broadcast from the local address 127.0.0.1", subject, b.Address)
}

// CheckClusterLogin reports whether other machines could join with the default
// password. The broker must not start then.
func (c Config) CheckClusterLogin() error {
	for _, l := range c.AllListeners() {
		if c.ClusterLogin.Public() && Exposed(l.Address) {
			return fmt.Errorf("the cluster password is Artemis's default, which everybody knows, and %q at %s is open beyond loopback; "+
				"give every broker the same password of your own, in the file or in the environment variable %s", l.Name, l.Address, ClusterPasswordVariable)
		}
	}
	return nil
}

// offsetBroadcasts moves each announced port that is a listener's along with that listener.
func (c Config) offsetBroadcasts(n int) []Broadcast {
	moved := slices.Clone(c.Broadcasts)
	for i, b := range moved {
		host, port, _ := SplitAddress(b.Address)
		if port != 0 && slices.ContainsFunc(c.AllListeners(), func(l Listener) bool {
			_, own, _ := SplitAddress(l.Address)
			return own == port
		}) {
			moved[i].Address = net.JoinHostPort(host, strconv.Itoa(port+n))
		}
	}
	return moved
}
