package federation_test

import (
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/federation"
	"github.com/weftmq/weft/internal/testcert"
	"github.com/weftmq/weft/test/harness"
)

func fullMessage() amqp.Publishing {
	return amqp.Publishing{
		ContentType: "text/plain", ContentEncoding: "utf-8", DeliveryMode: 2, Priority: 3, CorrelationId: "c", ReplyTo: "r", Expiration: "600000",
		MessageId: "m", Timestamp: time.Unix(1_700_000_000, 0), Type: "t", UserId: "guest", AppId: "a", Body: []byte("full"),
		Headers: amqp.Table{
			"bool": true, "byte": int8(-1), "short": int16(2), "int": int32(3), "long": int64(4), "float": float32(0.5), "double": 0.25, "void": nil,
			"decimal": amqp.Decimal{Scale: 2, Value: 5}, "bytes": []byte{0, 255}, "time": time.Unix(7, 0), "list": []any{"a", amqp.Table{"b": int32(1)}},
		},
	}
}

func wantFullMessage(t *testing.T, d amqp.Delivery, added ...string) {
	t.Helper()
	for _, name := range added {
		delete(d.Headers, name)
	}
	got := amqp.Publishing{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
		Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}
	if want := fullMessage(); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestEveryAckModeCarriesMessagesWholeAndInOrder(t *testing.T) {
	upstream, downstream := pair(t)
	for _, mode := range []string{"on-confirm", "on-publish", "no-ack"} {
		for _, up := range []*site{upstream.sibling(), downstream.sibling()} {
			down, uri := downstream.sibling(), up.uri()
			if up.Weft == down.Weft {
				uri = "amqp:///" + up.vhost
			}
			down.follow(up, object{"uri": uri, "ack-mode": mode, "prefetch-count": 20, "trust-user-id": true})
			up.send("x", "k", numbers(0, 100)...)
			up.publish("x", "k", fullMessage())
			wantFullMessage(t, down.consume("inbox", 0).expect(append(numbers(0, 100), "full")...), "x-received-from")
			up.await("the upstream to hold nothing", up.holdsNothing)
		}
	}
}

func TestSetsAndPatternsChooseUpstreams(t *testing.T) {
	up, down := pair(t)
	down.bind("x", "inbox", "k")
	nowhere, err := harness.FreeAddress()
	down.must(err)
	down.upstream("east", object{"uri": []string{up.uriAt(nowhere), up.uri()}})
	down.upstream("west", object{"uri": up.uri(), "exchange": "w"})
	down.put("parameters/federation-upstream-set/{v}/few", object{"value": []object{{"upstream": "east", "exchange": "e"}, {"upstream": "east"}, {"upstream": "absent"}}})
	for _, c := range []struct {
		key, value string
		want       []string
	}{
		{"federation-upstream", "west", []string{"west w"}},
		{"federation-upstream-set", "few", []string{"east e", "east x"}},
		{"federation-upstream-pattern", "^(?!west)", []string{"east x"}},
		{"federation-upstream-set", "absent", nil},
	} {
		down.put("policies/{v}/p", object{"pattern": "^x$", "definition": object{c.key: c.value}})
		down.awaitRunning(len(c.want))
		var got []string
		for _, l := range down.links() {
			got = append(got, l.Upstream+" "+l.UpstreamExchange)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s %s: got links %q, want %q", c.key, c.value, got, c.want)
		}
	}
}

func TestAThousandExchangesShareAFewConnectionsWithALinkThatFails(t *testing.T) {
	const count = 1000
	up, down := pair(t)
	up.put("users/limited", object{"password": "limited", "tags": ""})
	up.put("permissions/{v}/limited", object{"configure": "^(?!.*forbidden)", "write": ".*", "read": ".*"})
	exchanges := []object{{"name": "x-forbidden", "type": "topic", "durable": true}}
	for i := range count {
		exchanges = append(exchanges, object{"name": fmt.Sprint("x", i), "type": "topic", "durable": true})
	}
	down.api(http.MethodPost, "definitions/{v}", object{"exchanges": exchanges})
	up.api(http.MethodPost, "definitions/{v}", object{"exchanges": exchanges})
	down.bind("x999", "inbox", "k")
	down.upstream("up", object{"uri": "amqp://limited:limited@" + up.amqp + "/" + up.vhost})
	down.federate("^x")
	for running := 0; running < count; {
		before := running
		down.await("more links to run", func() bool {
			time.Sleep(200 * time.Millisecond) // So long a list would otherwise take the machine from the links.
			running = len(slices.DeleteFunc(down.links(), func(l federation.LinkStatus) bool { return l.Status != federation.Running }))
			return running > before
		})
	}
	if n := len(get[object](up, "connections")) - 1; n > 3 {
		t.Errorf("the links use %d connections", n)
	}
	wantText(t, down.awaitLink("repeated failures", func(l federation.LinkStatus) bool { return l.Failures > 2 }).LastError, "ACCESS_REFUSED", "forbidden")
	up.send("x999", "k", "1")
	down.consume("inbox", 0).expect("1")
	if troubled := slices.DeleteFunc(down.links(), func(l federation.LinkStatus) bool { return l.Failures == 0 }); len(troubled) != 1 {
		t.Errorf("%d links have failed, want one", len(troubled))
	}
}

func TestALinkOverTLSChecksAndShowsCertificates(t *testing.T) {
	t.Parallel()
	server, client := testcert.New(t), testcert.New(t)
	config := fmt.Sprintf("[tls]\ncert = %q\nkey = %q\nclient_ca = %q\n", server.Cert, server.Key, client.Cert)
	up, down := on(t, harness.Serve(t, harness.Options{Name: "up", TLS: true, Config: config})), serve(t, "down")
	down.bind("x", "inbox", "k")
	down.federate("^x$")
	own := "certfile=" + url.QueryEscape(client.Cert) + "&keyfile=" + url.QueryEscape(client.Key)
	trust := "&cacertfile=" + url.QueryEscape(server.Cert)
	for _, c := range []struct{ options, failure string }{
		{own, "not trusted"},
		{own + trust + "&server_name_indication=other.example", "not trusted"},
		{trust, "cannot connect"},
		{own + "&verify=verify_none", ""},
		{own + trust + "&server_name_indication=disable", ""},
		{own + trust + "&verify=verify_peer&auth_mechanism=amqplain&heartbeat=5&channel_max=2", ""},
	} {
		down.upstream("up", object{"uri": "amqps://guest:guest@" + up.AMQPS + "/" + up.vhost + "?" + c.options, "reconnect-delay": 60})
		l := down.awaitLink("an outcome", func(l federation.LinkStatus) bool { return l.Status != federation.Starting })
		if wantText(t, l.Error, c.failure); failed(l) != (c.failure != "") {
			t.Errorf("with %s: %+v", c.options, l)
		}
	}
	up.send("x", "k", "1")
	down.consume("inbox", 0).expect("1")
}

func TestALocalURINeedsTheRightToItsVirtualHost(t *testing.T) {
	t.Parallel()
	own := serve(t, "alone")
	other := own.sibling()
	own.put("users/maker", object{"password": "maker", "tags": "policymaker"})
	own.put("permissions/{v}/maker", object{"configure": ".*", "write": ".*", "read": ".*"})
	for vhost, want := range map[string]int{own.vhost: http.StatusCreated, other.vhost: http.StatusBadRequest} {
		for component, value := range map[string]any{
			"federation-upstream":     object{"uri": "amqp:///" + vhost},
			"federation-upstream-set": []object{{"upstream": "u", "uri": "amqp:///" + vhost}},
			"shovel":                  object{"src-uri": "amqp:///" + own.vhost, "src-queue": "a", "dest-uri": "amqp:///" + vhost, "dest-queue": "b"},
		} {
			if status, reply := own.request("maker", http.MethodPut, "/api/parameters/"+component+"/{v}/p", object{"value": value}); status != want {
				t.Errorf("%s: got %d %s, want %d", component, status, reply, want)
			}
		}
	}
}

func TestALinkServesTheWholeNetworkThatItsBrokerIsIn(t *testing.T) {
	t.Parallel()
	inRoot := func(w *harness.Weft) *site {
		s := &site{Weft: w, t: t, amqp: w.AMQP, http: w.HTTP, vhost: "%2F"}
		s.connect()
		return s
	}
	up, edge := serve(t, "up"), inRoot(harness.Serve(t, harness.Options{Name: "edge"}))
	inner := inRoot(harness.Serve(t, harness.Options{Name: "inner", Config: harness.LinkTo(edge.Weft)}))
	edge.must(edge.ch.ExchangeDeclare("x", "topic", true, false, false, false, nil))
	for _, s := range []*site{up, edge, inner} {
		s.queue("q", nil)
	}
	edge.upstream("up", object{"uri": up.uri()})
	edge.federate("^(x|q)$")
	edge.awaitRunning(2)

	inner.bind("x", "inbox", "k")
	up.awaitBindings(1)
	up.send("x", "k", "routed")
	up.send("", "q", "pulled")
	inner.consume("inbox", 0).expect("routed")
	inner.consume("q", 0).expect("pulled")
	inner.deleteQueue("inbox")
	up.awaitBindings(0)
}

func TestLinksWithinOneVirtualHost(t *testing.T) {
	t.Parallel()
	s := serve(t, "alone")
	s.bind("inner", "inbox", "k")
	s.must(s.ch.ExchangeDeclare("x", "fanout", true, false, false, false, nil))
	s.must(s.ch.ExchangeBind("inner", "k", "x", false, nil))
	s.upstream("self", object{"uri": s.uri(), "exchange": "theirs", "queue-type": "quorum", "channel-use-mode": "single"})
	s.federate("^x$")
	for own, other := range map[string]string{"one": "two", "two": "one"} {
		s.queue(own, amqp.Table{"x-queue-type": "quorum"})
		s.put("parameters/federation-upstream-set/{v}/"+own, object{"value": []object{{"upstream": "self", "queue": other}}})
		s.put("policies/{v}/"+own, object{"pattern": "^" + own + "$", "definition": object{"federation-upstream-set": own}})
	}
	s.awaitRunning(3)
	s.send("theirs", "k", "through two exchanges")
	s.consume("inbox", 0).expect("through two exchanges")

	for _, queue := range []string{"one", "two"} { // Each queue is the other's upstream.
		s.send("", "one", numbers(0, 10)...)
		s.send("", "two", numbers(10, 20)...)
		c := s.consume(queue, 0)
		if repeats := c.expectEach(20); repeats > 0 {
			t.Errorf("%s got %d messages again", queue, repeats)
		}
		s.must(c.ch.Close())
	}
}
