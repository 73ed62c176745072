//go:build interop

package discovery_test

import (
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

// TestMain runs the tests in a network of their own, so no datagram reaches any other.
func TestMain(m *testing.M) {
	os.Exit(harness.MainInNamespace(m, "link set lo up multicast on", "route add 224.0.0.0/4 dev lo"))
}

// lan is a bridge, on which the tests themselves are host 254.
type lan int32

var lans atomic.Int32

func newLAN(t *testing.T) lan {
	t.Helper()
	l := lan(lans.Add(1))
	must(t, harness.OwnNamespace.IP("link add "+l.bridge()+" address "+harness.BridgeAddress+" up type bridge mcast_snooping 0", "address add "+l.host(254)+"/24 dev "+l.bridge()))
	t.Cleanup(func() { must(t, harness.OwnNamespace.IP("link delete "+l.bridge())) })
	return l
}

func (l lan) bridge() string    { return fmt.Sprint("br", int32(l)) }
func (l lan) host(n int) string { return fmt.Sprintf("10.%d.0.%d", l, n) }
func (l lan) port(n int) string { return fmt.Sprintf("port%d-%d", l, n) }

// machine is a network namespace with an interface, eth0 and so on, on each of its
// networks. The tests reach it by the first. It has no route for multicast.
type machine struct {
	harness.Namespace
	host string
}

func newMachine(t *testing.T, n int, networks ...lan) machine {
	t.Helper()
	m := machine{harness.NewNamespace(t), networks[0].host(n)}
	outside, inside := []string{}, []string{"link set lo up"}
	for i, l := range networks {
		outside = append(outside, fmt.Sprintf("link add %s up master %s type veth peer name eth%d netns %d", l.port(n), l.bridge(), i, m.Namespace))
		inside = append(inside, fmt.Sprintf("address add %s/24 dev eth%d", l.host(n), i), fmt.Sprintf("link set eth%d up", i))
	}
	must(t, harness.OwnNamespace.IP(outside...))
	must(t, m.IP(inside...))
	return m
}

// serve starts a broker on every interface of the machine.
func (m machine) serve(t *testing.T, name, config string, wrap ...string) *broker {
	t.Helper()
	b := newBroker(t, name, append(m.Enter(), wrap...)...)
	b.AMQP, b.HTTP = "0.0.0.0:5672", m.host+":15672"
	b.configure(config)
	b.AMQP = m.host + ":5672"
	must(t, b.Start())
	return b
}
