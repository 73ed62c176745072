//go:build interop

package jms

import (
	"strings"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

func connector(attributes, elements string) string {
	return "<networkConnectors><networkConnector " + attributes + ">" + elements + "</networkConnector></networkConnectors>"
}

// crosses checks that a message sent on one broker reaches a consumer on another.
func crosses(from, to broker, destination string) {
	from.t.Helper()
	reader, writer := to.connect(autoAck), from.connect(autoAck)
	c := reader.consume(destination)
	harness.Eventually(from.t, "a message for "+destination+" to cross", func() bool {
		writer.send(destination, "probe") // A topic drops those sent before the subscription is known.
		_, came := c.poll(quiet)
		return came
	})
	reader.disconnect()
}

func TestAOneWayConnectorCarriesNothingBack(t *testing.T) {
	t.Parallel()
	brokers := serveNetwork(t, 1, harness.XML{Name: "b"}, harness.XML{Name: "a", Elements: connector(`uri="static:(tcp://${b})"`, "")})
	a, b := brokers[1], brokers[0]
	back := a.connect(autoAck).consume("back,topic://back")
	crosses(a, b, "forth")
	crosses(a, b, "topic://forth")
	b.connect(autoAck).send("back,topic://back", "kept")
	back.expectOnly()
	b.connect(autoAck).consume("back").expect("kept")
}

func TestAConnectorCarriesOnlyTheDestinationsThatItLists(t *testing.T) {
	t.Parallel()
	brokers := serveNetwork(t, 1, harness.XML{Name: "b"}, harness.XML{Name: "a", Elements: connector(`duplex="true" uri="static:(tcp://${b})"`, `
		<dynamicallyIncludedDestinations><queue physicalName="orders.>"/><topic physicalName="news.>"/></dynamicallyIncludedDestinations>
		<excludedDestinations><queue physicalName="orders.private"/><topic physicalName="news.private"/></excludedDestinations>`)})
	const barred = "orders.private,news.eu,other,topic://news.private,topic://orders.eu"
	for i, from := range brokers {
		to := brokers[1-i]
		reader, writer := to.connect(autoAck, "jms.clientID=reader"), from.connect(autoAck)
		everything := []consumer{reader.consume("topic://news.>"), reader.subscribe("topic://news.>", "")}
		none := reader.consume(barred)
		crosses(from, to, "orders.eu")
		crosses(from, to, "topic://news.eu")
		writer.send(barred, "barred")
		writer.send("topic://news.eu", "last")
		none.expectOnly()
		for _, c := range everything {
			for body := ""; body != "last"; body = textOf(c.next()) {
				if body == "barred" {
					t.Fatal("a wildcard subscription got an excluded topic")
				}
			}
		}
		writer.consume("orders.private,news.eu,other").expectOnly("barred", "barred", "barred")
		writer.disconnect()
		everything[1].call("close")
		reader.call("unsubscribe", "kept")
		reader.disconnect()
	}
}

func TestAHopLimitThatIsWrittenOutHolds(t *testing.T) {
	t.Parallel()
	brokers := serveNetwork(t, 2, harness.XML{Name: "a"}, harness.XML{Name: "b"},
		harness.XML{Name: "hub", Elements: connector(`duplex="true" networkTTL="1" uri="static:(tcp://${a},tcp://${b})"`, "")})
	a, b, hub := brokers[0], brokers[1], brokers[2]
	far := b.connect(autoAck).consume("topic://far")
	crosses(hub, b, "topic://near")
	crosses(a, hub, "topic://near")
	a.connect(autoAck).send("topic://far", "two hops")
	far.expectOnly()
}

func TestAMasterSlaveConnectorTurnsToTheNextAddress(t *testing.T) {
	t.Parallel()
	brokers := serveNetwork(t, anyLinks, harness.XML{Name: "first"}, harness.XML{Name: "second"},
		harness.XML{Name: "a", Elements: connector(`uri="masterslave:(tcp://${first},tcp://${second})"`, "")})
	first, second, a := brokers[0], brokers[1], brokers[2]
	crosses(a, first, "topic://news")
	same(t, "the standby's links", second.linksUp(), 0)
	first.Kill()
	crosses(a, second, "topic://news")
}

func TestAConnectorLogsInAndIsBoundByItsUsersGroups(t *testing.T) {
	t.Parallel()
	dial := func(password string) string {
		return connector(`duplex="true" userName="shop" password="`+password+`" uri="static:(tcp://${b})"`, "")
	}
	brokers := serveNetwork(t, anyLinks, harness.XML{Name: "b", Elements: "<plugins>" + simpleUsers + groupRules + "</plugins>"},
		harness.XML{Name: "known", Elements: dial("shop-word")}, harness.XML{Name: "stranger", Elements: dial("wrong-word")})
	b, known, stranger := brokers[0], brokers[1], brokers[2]
	stranger.connect(autoAck).send("orders.eu", "from the stranger")
	known.connect(autoAck).send("orders.eu", "from the shop")
	b.connect(autoAck, as("clerk")).consume("orders.eu").expectOnly("from the shop")

	unreadable := known.connect(autoAck).consume("orders.us") // The shop may only write there.
	s := b.connect(autoAck, as("shop"))
	s.send("orders.us", "private")
	s.send("secret.plans", "readable")
	known.connect(autoAck).consume("secret.plans").expect("readable")
	unreadable.expectOnly()
	harness.Eventually(t, "the refusal to be reported", func() bool { links := stranger.links(); return len(links) == 1 && links[0].Reason != "" })
	if strings.Contains(b.Log()+known.Log()+stranger.Log(), "-word") {
		t.Error("a log holds a password")
	}
}
