package cluster_test

import (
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

func TestBrokerXMLsThatNameOneMemberShareMessagesAfterItHasDrained(t *testing.T) {
	t.Parallel()
	seed := serve(t, "seed", "[cluster_login]\npassword = \"open sesame\"\n")
	member := func(name string) *broker {
		files := map[string]string{"broker.xml": memberXML}
		return &broker{harness.ServeArtemis(t, files, "name="+name, "seed="+seed.AMQP), t, ""}
	}
	b, c := member("b"), member("c")
	in := b.connect().declare("work", nil).consume("work")
	producer := c.connect().declare("work", nil)
	producer.send("work", numbers(0, 100)...)
	shares(t, numbers(0, 100), in)
	awaitLinks(3, seed)
	seed.drain()
	producer.send("work", numbers(100, 200)...)
	shares(t, numbers(100, 200), in)
}
