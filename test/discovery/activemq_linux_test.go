//go:build interop

package discovery_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/test/harness"
)

const hubUser = "[[user]]\nname = \"hub\"\npassword = \"hub secret\"\ntags = [\"link\"]\npermissions = \"all\"\n"

func TestWeftBrokersFindEachOtherAsActiveMQDoes(t *testing.T) {
	t.Parallel()
	serve := func(name string) *broker {
		const uri = "multicast://239.255.2.3:9005?keepAliveInterval=100"
		address, err := harness.FreeAddress()
		must(t, err)
		return newBroker(t, name).start(hubUser + fmt.Sprintf(
			"[[listener]]\nprotocol = \"openwire\"\naddress = %q\nannounce = %[2]q\n[[link]]\ndiscover = %[2]q\nuser = \"hub\"\npassword = \"hub secret\"\n", address, uri))
	}
	a, b := serve("a"), serve("b")
	awaitMesh(t, a, b)
	expect(t, b.consume("q"), a.send("q", "m", 10))
}

func TestActiveMQFilesWithMulticastFormANetwork(t *testing.T) {
	t.Parallel()
	const file = `<beans><broker xmlns="http://activemq.apache.org/schema/core" brokerName=%q>
<networkConnectors><networkConnector uri="multicast://default"/></networkConnectors>
<transportConnectors><transportConnector uri="auto://0.0.0.0:61616" discoveryUri="multicast://default"/></transportConnectors>
</broker></beans>`
	l := newLAN(t)
	serve := func(n int, name string) *broker {
		m := newMachine(t, n, l)
		must(t, m.IP("route add default dev eth0"))
		b := newBroker(t, name, append(m.Enter(), "sh", "-c", `exec "$@" --http "$0"`, m.host+":15672")...)
		b.AMQP, b.HTTP = m.host+":61616", m.host+":15672"
		must(t, os.WriteFile(filepath.Join(filepath.Dir(b.DataDir), "weft.toml"), fmt.Appendf(nil, file, name), 0o600)) // Its content tells its kind.
		must(t, b.Start())
		return b
	}
	a, b := serve(1, "a"), serve(2, "b")
	expect(t, b.consume("there"), a.send("there", "m", 10))
	expect(t, a.consume("back"), b.send("back", "m", 10))
	if a.logged("link up") != 1 || b.logged("link up") != 1 {
		t.Error("want one link in each direction")
	}
}

// Each direction has a group of its own, so each is shown to work alone.
func TestWeftAndActiveMQFindEachOther(t *testing.T) {
	t.Parallel()
	l := newLAN(t)
	uri := func(group, by string) string {
		return fmt.Sprintf("multicast://default?group=%s&networkInterface=%s&joinNetworkInterface=%[2]s", group, by)
	}
	inXML := func(group string) string { return strings.ReplaceAll(uri(group, l.bridge()), "&", "&amp;") }
	peer, err := harness.NewActiveMQ(t.TempDir(), harness.ActiveMQOptions{
		Elements: `<networkConnectors><networkConnector userName="hub" password="hub secret" duplex="true" uri="` + inXML("weft") + `"/></networkConnectors>`,
		Connectors: fmt.Sprintf(`<transportConnector name="found" uri="tcp://%s:61616" discoveryUri="%s">`+
			`<publishedAddressPolicy><publishedAddressPolicy publishedHostStrategy="IPADDRESS"/></publishedAddressPolicy></transportConnector>`, l.host(254), inXML("activemq")),
	})
	must(t, err)
	t.Cleanup(func() {
		if peer.Kill(); t.Failed() {
			t.Log(peer.LogTail())
		}
	})
	must(t, peer.Start())
	finds := fmt.Sprintf("[[link]]\ndiscover = %q\n", uri("activemq", "eth0"))
	finder := newMachine(t, 1, l).serve(t, "finder", finds+"anonymous = true\n")
	careful := newMachine(t, 2, l).serve(t, "careful", finds+"user = \"hub\"\npassword = \"hub secret\"\n")
	found := newMachine(t, 3, l).serve(t, "found",
		hubUser+fmt.Sprintf("[[listener]]\nprotocol = \"openwire\"\naddress = \"0.0.0.0:61616\"\nannounce = %q\n", uri("weft", "eth0")))

	stomp, err := net.Dial("tcp", peer.STOMP)
	must(t, err)
	defer func() { _ = stomp.Close() }()
	must(t, stomp.SetDeadline(time.Now().Add(3*harness.Patience)))
	_, err = fmt.Fprint(stomp, "CONNECT\n\n\x00SUBSCRIBE\ndestination:/queue/q\n\n\x00")
	must(t, err)
	frames := bufio.NewReader(stomp)
	for _, b := range []*broker{finder, found} {
		harness.Eventually(t, "the bridge of "+b.name, func() bool {
			return slices.ContainsFunc(b.status().Links, func(l network.LinkStatus) bool { return l.Up && l.Bridge })
		})
		body := b.send("q", b.name, 1)[0]
		for frame := ""; !strings.Contains(frame, body); {
			frame, err = frames.ReadString(0)
			must(t, err)
		}
	}
	careful.awaitLog("would need the password in clear")
	if links := careful.status().Links; len(links) > 0 {
		t.Errorf("a broker with a password has %+v", links)
	}
}
