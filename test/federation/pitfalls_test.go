package federation_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/federation"
	"github.com/weftmq/weft/test/harness"
)

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %q", part, text)
		}
	}
}

func failed(l federation.LinkStatus) bool { return l.Status == federation.Failed }

func TestARemovedLinkCleansUpUpstream(t *testing.T) {
	upstream, downstream := pair(t)
	for _, path := range []string{"policies/{v}/federate", "parameters/federation-upstream/{v}/up", "exchanges/{v}/x", "vhosts/{v}"} {
		up, down := upstream.sibling(), downstream.sibling()
		down.follow(up, object{})
		if made := up.internalObjects(); len(made) != 2 {
			t.Fatalf("the link made %q, want a queue and an exchange", made)
		}
		down.delete(path)
		up.await("the upstream to be clean after deleting "+path, func() bool { return len(up.internalObjects()) == 0 })
		if links := get[federation.LinkStatus](downstream, "federation-links"); len(links) > 0 || len(up.names("exchanges", "x")) != 1 {
			t.Errorf("after deleting %s the links are %+v, and the user's exchanges %q", path, links, up.names("exchanges", "x"))
		}
	}
}

func TestALinkRemovedWhileItConnectsCleansUpToo(t *testing.T) {
	up, down := pair(t)
	cable := newCable(t, up.amqp)
	down.follow(up, object{"uri": up.uriAt(cable.Address())})
	cable.Behave(harness.StaySilent)
	before := cable.Accepted.Load()
	cable.cut()
	down.await("the link to dial", func() bool { return cable.Accepted.Load() > before })
	cable.mend()
	down.delete("policies/{v}/federate")
	if links := down.links(); len(links) > 0 {
		t.Errorf("the status still lists %+v", links)
	}
	up.await("the upstream to be clean", func() bool { return len(up.internalObjects()) == 0 })
}

func TestTheBacklogSurvivesWhatDoesNotRemoveTheLink(t *testing.T) {
	up, down := pair(t)
	cable := newCable(t, up.amqp)
	uri := up.uriAt(cable.Address())
	down.follow(up, object{"uri": uri})
	namesake := down.sibling()
	namesake.follow(up, object{})
	for i, disturb := range []func(){
		func() {},
		down.restart,
		func() { down.must(down.Stop()); down.must(down.Start()) },
		func() { namesake.delete("parameters/federation-upstream/{v}/up") },
		func() { down.upstream("up", object{"uri": uri, "prefetch-count": 7}) },
		func() { down.upstream("up", object{"uri": uri, "expires": 3_600_000}) },
	} {
		cable.unplug()
		up.send("x", "k", fmt.Sprint(i))
		disturb()
		cable.mend()
		c := down.consume("inbox", 0)
		c.expect(fmt.Sprint(i))
		down.must(c.ch.Close())
		down.awaitRunning(1)
	}
}

func TestCleanupModeNeverLeavesTheQueue(t *testing.T) {
	up, down := pair(t)
	down.follow(up, object{"resource-cleanup-mode": "never"})
	down.delete("policies/{v}/federate")
	up.await("the link to leave", func() bool { return len(get[object](up, "consumers/{v}")) == 0 })
	up.send("x", "k", "kept")
	down.federate("^x$")
	down.consume("inbox", 0).expect("kept")
}

func TestLinksReturnAfterRestartsInAnyOrder(t *testing.T) {
	up, down := pair(t)
	down.follow(up, object{})
	for _, order := range [][]*site{{up, down}, {down, up}} {
		up.Kill()
		down.Kill()
		for _, s := range order {
			s.restart()
		}
		down.awaitRunning(1)
	}
	up.deleteQueue(up.names("queues", "federation: ")[0])
	down.awaitLink("the link to declare its queue again", func(l federation.LinkStatus) bool {
		return l.Status == federation.Running && strings.Contains(l.LastError, "was deleted")
	})
	up.send("x", "k", "1")
	down.consume("inbox", 0).expect("1")
}

func TestAPolicyThatMatchesEverythingSparesFederationsOwnObjects(t *testing.T) {
	a, b := pair(t)
	a.bind("x", "inbox", "k")
	builtIn := len(a.names("exchanges", "amq.")) - len(a.names("exchanges", "amq.rabbitmq."))
	a.upstream("b", object{"uri": b.uri()})
	b.upstream("a", object{"uri": a.uri()})
	for _, s := range []*site{a, b} {
		s.federate(".*")
	}
	for _, s := range []*site{a, b, a} { // Whatever b's links made at a has had its effect by then.
		s.awaitRunning(builtIn + 2)
	}
	for _, s := range []*site{a, b} {
		if made := s.internalObjects(); len(made) != 2*(builtIn+1) {
			t.Errorf("federation made %q, want a queue and an exchange for each of %d exchanges", made, builtIn+1)
		}
	}
}

func TestAMessageGoesRoundARingOnce(t *testing.T) {
	t.Parallel()
	a := serve(t, "alone")
	ring := []*site{a, a.sibling(), a.sibling()}
	for i, s := range ring {
		s.follow(nil, object{"uri": "amqp:///" + ring[(i+2)%3].vhost, "max-hops": []int{9, 2, 2}[i]})
	}
	a.send("x", "k", "first")
	var inboxes []consumer
	for i, s := range ring {
		inboxes = append(inboxes, s.consume("inbox", 0))
		if d := inboxes[i].expect("first"); len(hops(d)) != i {
			t.Errorf("site %d got it after the hops %v", i, hops(d))
		}
	}
	ring[2].send("x", "k", "second") // It follows the first, if that came back.
	inboxes[0].expect("second")
}

func TestBindingsTravelAsFarAsMaxHopsAndAreWithdrawn(t *testing.T) {
	t.Parallel()
	a := serve(t, "alone")
	b, c := a.sibling(), a.sibling()
	b.follow(a, object{"max-hops": 2, "channel-use-mode": "single", "bind-nowait": true})
	c.follow(b, object{"max-hops": 2})
	a.awaitBindings(2)
	c.bind("x", "one", "far.#")
	c.bind("x", "two", "far.#")
	a.awaitBindings(3)
	c.deleteQueue("one")
	a.send("x", "far.away", "1")
	c.consume("two", 0).expect("1")
	c.deleteQueue("two")
	a.awaitBindings(2)
}

func TestAnApplicationsOwnReceivedFromHeaderHarmsNothing(t *testing.T) {
	up, down := pair(t)
	down.follow(up, object{"max-hops": 5})
	up.bind("x", "q", "k")
	down.queue("q", nil)
	down.federate("^(x|q)$")
	visit := amqp.Table{"uri": "amqp://" + up.amqp + "/" + up.vhost, "queue": "q", "visit-count": "many"}
	values := []any{"text", int32(1), nil, amqp.Table{"a": 1}, []any{"text", 1, nil}, []any{visit, visit}, []any{amqp.Table{"vhost": []any{}, "uri": amqp.Table{}}}}
	for i, value := range values {
		up.publish("x", "k", amqp.Publishing{Body: fmt.Append(nil, i), Headers: amqp.Table{"x-received-from": value, "x-invalid-headers": 1}})
	}
	for _, queue := range []string{"inbox", "q"} {
		c := down.consume(queue, 0)
		if invalid, _ := c.expect("0").Headers["x-invalid-headers"].(amqp.Table); fmt.Sprint(invalid["x-received-from"]) != "[text]" {
			t.Errorf("%s: the application's value was not kept: %v", queue, invalid)
		}
		c.expect(numbers(1, len(values))...)
	}
	if links := down.links(); slices.ContainsFunc(links, func(l federation.LinkStatus) bool { return l.Failures > 0 }) {
		t.Errorf("a link failed: %+v", links)
	}
}

func TestTheStatusSaysWhyNothingMoves(t *testing.T) {
	t.Parallel()
	up, down := serve(t, "up"), on(t, harness.Serve(t, harness.Options{Name: "down", Config: "[limits]\nmemory = \"8MiB\""}))
	waits := func(why string) federation.LinkStatus {
		t.Helper()
		return down.awaitLink(why, func(l federation.LinkStatus) bool {
			return l.Status == federation.Running && strings.Contains(l.Waiting, why)
		})
	}
	down.must(down.ch.ExchangeDeclare("x", "topic", true, false, false, false, nil))
	down.queue("q", nil)
	up.queue("q", nil)
	up.send("", "q", numbers(0, 10)...)
	down.upstream("up", object{"uri": up.uri(), "prefetch-count": 1})
	down.federate("^(x|q)$")
	waits("no binding")
	waits("no consumer")
	down.awaitLink("the backlog", func(l federation.LinkStatus) bool { return l.Backlog == 10 })

	busy := down.consume("q", 1)
	first := busy.expect("0")
	waits("no idle consumer")
	up.await("the link to cancel its consumer", func() bool { return len(get[object](up, "consumers/{v}")) == 1 })
	if left := up.depth("q"); left < 7 {
		t.Errorf("only %d messages were left upstream for a busy consumer", left)
	}
	down.must(first.Ack(false))
	busy.expect("1")
	wantText(t, down.metrics(), `weft_federation_link_waiting{id="`+waits("no binding").ID+`",name="x",type="exchange",upstream="up",vhost="`+down.vhost+`"} 1`,
		`weft_federation_link_up{id="`+waits("no idle consumer").ID+`",name="q"`)

	const count = 200
	down.bind("x", "inbox", "k")
	up.awaitBindings(1)
	hoarder := down.consume("inbox", count) // What it holds of transient messages has nowhere to be but memory.
	up.publish("x", "k", slices.Repeat([]amqp.Publishing{{Body: make([]byte, 64<<10)}}, count)...)
	waits("memory")
	for range count {
		down.must(hoarder.next().Ack(false))
	}
	down.awaitLink("a rate", func(l federation.LinkStatus) bool { return l.Forwarded == count && l.Rate > 0 })
}

func TestTheLogNamesTheLinkThatBringsADeletedQueueBack(t *testing.T) {
	a, b := pair(t)
	a.put("users/peer", object{"password": "peer", "tags": ""})
	a.put("permissions/{v}/peer", object{"configure": ".*", "write": ".*", "read": ".*"})
	a.queue("q", nil)
	b.queue("q", nil)
	a.upstream("b", object{"uri": b.uri()})
	b.upstream("a", object{"uri": "amqp://peer:peer@" + a.amqp + "/" + a.vhost})
	b.consume("q", 0)
	for _, s := range []*site{a, b} {
		s.federate("^q$")
		s.awaitRunning(1)
	}
	a.deleteQueue("q")
	a.await("the log to name the link", func() bool {
		return slices.ContainsFunc(strings.Split(a.Log(), "\n"), func(line string) bool {
			return strings.Contains(line, "queue=q") && strings.Contains(line, "user=peer") && strings.Contains(line, "127.0.0.1:")
		})
	})
}

func TestFailuresAreToldInPlainWordsAndWithoutThePassword(t *testing.T) {
	up, down := pair(t)
	const secret = "s3cr3t"
	nowhere, err := harness.FreeAddress()
	down.must(err)
	down.bind("x", "inbox", "k")
	down.federate("^x$")
	silent := harness.NewProxy(t, up.amqp, harness.StaySilent).Address()
	var shown strings.Builder
	for name, c := range map[string]struct{ uri, why string }{
		"closed": {"amqp://me:s3cr3t@" + nowhere, "nothing listens"},
		"login":  {"amqp://me:s3cr3t@" + up.amqp, `login of user "me"`},
		"vhost":  {"amqp://guest:guest@" + up.amqp + "/absent?password=s3cr3t", "vhost absent not found"},
		"silent": {"amqp://me:s3cr3t@" + silent + "?connection_timeout=50", "no answer within 50ms"},
		"file":   {"amqps://me:s3cr3t@" + up.amqp + "?cacertfile=" + t.TempDir() + "/absent", "cacertfile"},
		"local":  {"amqp://me:s3cr3t@/" + down.vhost, `login of user "me"`},
	} {
		down.upstream(name, object{"uri": c.uri, "reconnect-delay": 60})
		down.shovel(name, object{"src-uri": c.uri, "src-queue": "q", "dest-uri": c.uri, "reconnect-delay": 0})
		wantText(t, down.awaitLink(name, func(l federation.LinkStatus) bool { return l.Upstream == name && failed(l) }).Error, c.why)
		down.await("the shovel to fail", func() bool {
			return slices.ContainsFunc(down.shovels(), func(s federation.ShovelStatus) bool { return s.Name == name && strings.Contains(s.Reason, c.why) })
		})
	}
	for _, uri := range []string{"amqp://me:s3cr3t/x@host", "amqp://me:s3cr3t%@host", "http://me:s3cr3t@host", "amqp://me:s3cr3t@host:x", "amqp://me:1?s3cr3t@host"} {
		status, reply := down.request("guest", http.MethodPut, "/api/parameters/federation-upstream/{v}/bad", object{"value": object{"uri": uri}})
		if shown.WriteString(reply); status != http.StatusBadRequest {
			t.Errorf("%s: got %d %s", uri, status, reply)
		}
	}
	fmt.Fprint(&shown, down.links(), down.api(http.MethodGet, "shovels", nil), down.metrics(), down.Log(), up.Log())
	if strings.Contains(shown.String(), secret) {
		t.Errorf("the password shows in:\n%s", &shown)
	}
}
