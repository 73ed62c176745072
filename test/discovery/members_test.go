package discovery_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

const memberXML = `<configuration xmlns="urn:activemq"><core xmlns="urn:activemq:core">
  <name>${name}</name>
  <cluster-password>open sesame</cluster-password>
  <acceptors><acceptor name="all">tcp://${address}</acceptor></acceptors>
  <connectors><connector name="own">tcp://${address}</connector><connector name="seed">tcp://${seed}</connector></connectors>
  <cluster-connections><cluster-connection name="all">
    <connector-ref>own</connector-ref>
    <max-hops>1</max-hops>
    <static-connectors><connector-ref>seed</connector-ref></static-connectors>
  </cluster-connection></cluster-connections>
  <security-enabled>false</security-enabled>
  <address-settings><address-setting match="#"><redistribution-delay>0</redistribution-delay></address-setting></address-settings>
</core></configuration>`

func TestAListThatNamesOneMemberGrowsToAMeshThatOutlastsIt(t *testing.T) {
	t.Parallel()
	oneHop := func(b *broker) string {
		return fmt.Sprintf("%s[network]\nadvertise = %q\n[[balance]]\nmode = \"on_demand\"\nmax_hops = 1\n", clusterLogin, b.AMQP)
	}
	seed, b, c := newBroker(t, "seed"), newBroker(t, "b"), newBroker(t, "c")
	seed.start(oneHop(seed))
	b.start(oneHop(b) + listOf(seed))
	c.start(oneHop(c) + listOf(b))
	awaitMesh(t, seed, b, c)
	expect(t, seed.consume("q"), c.send("q", "first", 100))

	seed.Kill()
	b.Kill()
	must(t, b.Start()) // All that it lists is down, so the other must fetch it.
	expect(t, b.consume("r"), c.send("r", "second", 100))
}

func TestBrokerXMLsThatNameOneMemberShareMessagesAfterItHasDrained(t *testing.T) {
	t.Parallel()
	seed := newBroker(t, "seed").start(clusterLogin)
	member := func(name string) *broker {
		files := map[string]string{"broker.xml": memberXML}
		return &broker{harness.ServeArtemis(t, files, "name="+name, "seed="+seed.AMQP), t, name}
	}
	b, c := member("b"), member("c")
	deliveries := b.consume("q")
	expect(t, deliveries, c.send("q", "first", 100))
	harness.Eventually(t, "a link between the two", func() bool { _, links := seed.view(); return len(links) >= 3 })
	harness.Eventually(t, "the drain", func() bool {
		response, err := http.Post("http://app:app%20secret@"+seed.HTTP+"/api/network/drain", "", nil)
		must(t, err)
		must(t, response.Body.Close())
		return response.StatusCode == http.StatusOK
	})
	must(t, seed.Wait())
	expect(t, deliveries, c.send("q", "second", 100))
}
