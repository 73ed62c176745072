package network

import "testing"

func TestAVirtualHostIsDeletedOnOneBrokerAloneAndRejoinsEmpty(t *testing.T) {
	a, _, b := star(t)
	producer := a.client().declare("theirs", nil)
	producer.publish("", "theirs", "1")
	must(t, producer.QueueBind("theirs", "key", "amq.direct", false, nil))
	b.client().declare("ours", nil).publish("", "ours", "gone")
	a.awaitNews(b)
	b.awaitNews(a)

	for range 3 { // The network may hear of a virtual host only when it has gone again.
		must(t, b.broker.DeleteVHost("/"))
		b.broker.AddVHost("/")
	}
	b.awaitNews(a)
	a.awaitNews(b)
	if _, err := a.client().QueueDeclarePassive("ours", true, false, false, false, nil); err == nil {
		t.Error("the deleted queue is still known elsewhere")
	}
	b.client().publish("amq.direct", "key", "2")
	a.awaitReady("theirs", 2)
	expect(t, b.client().consume("theirs"), "1", "2")
}
