package artemis_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	amqp "github.com/Azure/go-amqp"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

const brokerXML = `<configuration xmlns="urn:activemq"><core xmlns="urn:activemq:core">
  <acceptors>
    <acceptor name="all">tcp://${address}?anycastPrefix=jms.queue.;multicastPrefix=jms.topic.</acceptor>
    <acceptor name="amqp">tcp://${amqp}?protocols=AMQP</acceptor>
  </acceptors>
  <security-settings>
    <security-setting match="#">
      <permission type="send" roles="admins,apps"/> <permission type="consume" roles="admins,apps"/>
      <permission type="createAddress" roles="admins"/> <permission type="createDurableQueue" roles="admins"/>
      <permission type="createNonDurableQueue" roles="admins,apps"/>
    </security-setting>
    <security-setting match="pay.#"><permission type="consume" roles="admins"/></security-setting>
  </security-settings>
  <address-settings>
    <address-setting match="#"><dead-letter-address>DLQ</dead-letter-address></address-setting>
    <address-setting match="orders"><max-delivery-attempts>2</max-delivery-attempts></address-setting>
  </address-settings>
  <addresses>
    <address name="DLQ"><anycast><queue name="DLQ"/></anycast></address>
    <address name="orders"><anycast><queue name="orders"/></anycast></address>
    <address name="pay.in"><anycast><queue name="payments"/></anycast></address>
    <address name="news"><multicast><queue name="archive"/><queue name="large"><filter string="size > 10"/></queue></multicast></address>
  </addresses>
  <diverts><divert name="copy"><address>orders</address><forwarding-address>news</forwarding-address></divert></diverts>
</core></configuration>`

func serve(t *testing.T) (w *harness.Weft, amqpOnly string) {
	t.Helper()
	t.Parallel()
	amqpOnly, err := harness.FreeAddress()
	must(t, err)
	return harness.ServeArtemis(t, map[string]string{
		"broker.xml": brokerXML, "artemis-users.properties": "admin = secret\napp = secret", "artemis-roles.properties": "admins = admin\napps = app",
	}, "amqp="+amqpOnly), amqpOnly
}

func TestOneDuplicateKeyHoldsAcrossProtocolsAndACrash(t *testing.T) {
	w, _ := serve(t)
	sendOpenWire(t, w.AMQP, "jms.queue.jobs", "first", "k")
	w.Kill()
	must(t, w.Start())

	sendOpenWire(t, w.AMQP, "jobs", "openwire", "k")
	c := dialSTOMP(t, w.AMQP, "admin").do("SEND destination:jobs persistent:true _AMQ_DUPL_ID:k", "stomp")
	sender, err := dialAMQP(t, w.AMQP, "admin").NewSender(patiently(t), "jobs", nil)
	must(t, err)
	must(t, sender.Send(patiently(t), &amqp.Message{Value: "amqp", ApplicationProperties: map[string]any{"_AMQ_DUPL_ID": "k"}}, nil))
	conn, err := amqp091.Dial("amqp://admin:secret@" + w.AMQP)
	must(t, err)
	ch, err := conn.Channel()
	must(t, err)
	must(t, ch.Publish("", "jobs", false, false, amqp091.Publishing{Priority: 4, Headers: amqp091.Table{"_AMQ_DUPL_ID": "k"}, Body: []byte("0-9-1")}))
	must(t, conn.Close())

	c.do("SEND destination:jobs _AMQ_DUPL_ID:other", "last").do("SUBSCRIBE destination:jms.queue.jobs", "").gets("jms.queue.jobs", "first", "last")
}

func TestDivertedFilteredAndDeadMessagesReachTheirQueues(t *testing.T) {
	w, amqpOnly := serve(t)
	dialSTOMP(t, w.AMQP, "app").do("SEND destination:orders persistent:true", "small")
	session := dialAMQP(t, amqpOnly, "app")
	sender, err := session.NewSender(patiently(t), "news", nil)
	must(t, err)
	must(t, sender.Send(patiently(t), &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Value: "big", ApplicationProperties: map[string]any{"size": 11}}, nil))
	receiver, err := session.NewReceiver(patiently(t), "orders", nil)
	must(t, err)
	for range 2 {
		m, err := receiver.Receive(patiently(t), nil)
		must(t, err)
		must(t, receiver.ModifyMessage(patiently(t), m, &amqp.ModifyMessageOptions{DeliveryFailed: true}))
	}
	dialSTOMP(t, w.AMQP, "admin").do("SUBSCRIBE destination:DLQ", "").expect("\ndestination:DLQ\n", "\n_AMQ_ORIG_ADDRESS:orders\n", "\n\nsmall\x00")
	w.Kill()
	must(t, w.Start())
	dialSTOMP(t, w.AMQP, "admin").do("SUBSCRIBE destination:news::archive", "").gets("news", "small", "big")
	dialSTOMP(t, w.AMQP, "app").do("SUBSCRIBE destination:large", "").gets("news", "big")
}

func TestSTOMPHeadersChooseTheSideOfAnAddress(t *testing.T) {
	w, _ := serve(t)
	const subscribe = "SUBSCRIBE destination:alerts.# id:1 subscription-type:MULTICAST durable-subscription-name:mine"
	c := dialSTOMP(t, w.AMQP, "admin").do(subscribe, "").do("UNSUBSCRIBE id:1", "")
	c.do("SEND destination:alerts.a", "by default").do("SEND destination:alerts.b destination-type:ANYCAST", "queued")
	c.do(subscribe, "").gets("alerts.a", "by default")
	c.do("SUBSCRIBE destination:alerts.b id:2", "").gets("alerts.b", "queued")
	c.answers("ERROR", "SEND destination:x destination-type:BROADCAST", "")
}

func TestANarrowerSecuritySettingHoldsOnEveryProtocol(t *testing.T) {
	w, amqpOnly := serve(t)
	for _, address := range []string{"pay.in", "payments", "pay.in::payments", "#"} {
		_, err := dialAMQP(t, w.AMQP, "app").NewReceiver(patiently(t), address, nil)
		if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Condition != amqp.ErrCondUnauthorizedAccess {
			t.Errorf("consuming %s without the role: %v", address, err)
		}
	}
	dialSTOMP(t, w.AMQP, "admin").do("SUBSCRIBE destination:payments", "").answers("ERROR", "SEND destination:pay.in", "nothing is inherited")
	conn, err := amqp091.Dial("amqp://app:secret@" + amqpOnly)
	must(t, err)
	defer func() { _ = conn.Close() }()
	ch, err := conn.Channel()
	must(t, err)
	if _, _, err := ch.Get("pay.in::payments", true); err == nil || !strings.Contains(err.Error(), "ACCESS_REFUSED") {
		t.Errorf("basic.get without the role: %v", err)
	}
}

func TestAnAcceptorServesOnlyItsProtocols(t *testing.T) {
	_, amqpOnly := serve(t)
	socket := dial(t, amqpOnly)
	_, err := io.WriteString(socket, "CONNECT\nlogin:admin\npasscode:secret\n\n\x00")
	must(t, err)
	if answer, _ := io.ReadAll(io.LimitReader(socket, 9)); string(answer) == "CONNECTED" {
		t.Error("STOMP is served where only AMQP is allowed")
	}
}
