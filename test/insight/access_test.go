package insight_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/insight"
)

func TestAUserSeesOnlyItsOwnVirtualHostsOnEveryBroker(t *testing.T) {
	t.Parallel()
	b := serve(t, "b", "")
	a := serve(t, "a", linkTo(b))
	for vhost, queue := range map[string]string{"/": "classified", "shop": "baskets"} {
		c := b.connectTo(vhost, "").declare(queue, nil).declare("till", nil)
		must(t, c.QueueBind(queue, queue+".#", "amq.topic", false, nil))
		c.send(queue, 1)
		c.send("till", 1)
	}
	a.do(`PUT users/clerk {"password":"clerk","tags":"monitoring"}`, `PUT permissions/shop/clerk {"configure":"","write":"","read":"^baskets$"}`,
		`PUT users/app {"password":"app","tags":""}`, `PUT permissions/shop/app {"configure":".*","write":".*","read":".*"}`)
	await(a, "GET insight/destinations", func(l insight.List[insight.Destination]) bool { return l.Total == 6 })
	clerk := a.as("clerk")

	for _, list := range []string{"destinations", "subscriptions", "top"} {
		expectText(t, a.do("GET insight/"+list), "classified", "baskets")
		if body := clerk.do("GET insight/" + list); strings.Contains(body, "classified") || !strings.Contains(body, "baskets") {
			t.Errorf("the clerk's %s are %s", list, body)
		}
	}
	expectText(t, clerk.do("GET insight/queues/shop/baskets/messages"), `"payload":"0"`)
	expectText(t, clerk.do("GET insight/queues/shop/till/explain"), insight.NoConsumer)
	for _, call := range []string{
		"GET insight/destinations/%2F", "GET insight/subscriptions/%2F", "GET insight/top/%2F",
		"GET insight/flow/%2F/queue/classified", "GET insight/flow/%2F/topic/classified",
		"GET insight/queues/%2F/classified", "GET insight/queues/%2F/classified/explain", "GET insight/queues/%2F/classified/messages",
		`POST insight/queues/%2F/classified/move {"to":"till"}`, "POST insight/queues/%2F/classified/replay", "POST insight/trace/%2F",
		"GET insight/queues/shop/till/messages", "POST insight/queues/shop/till/replay",
		`POST insight/queues/shop/till/move {"to":"baskets"}`, `POST insight/queues/shop/baskets/move {"to":"till"}`,
	} {
		if status, body := clerk.try(call); status != http.StatusUnauthorized {
			t.Errorf("%s: %d %s", call, status, body)
		}
	}
	for _, user := range []string{"app", "nobody"} {
		for _, call := range []string{"GET insight/map", "GET insight/queues/shop/till", "POST insight/trace/shop"} {
			if status, body := a.as(user).try(call); status != http.StatusUnauthorized {
				t.Errorf("%s as %s: %d %s", call, user, status, body)
			}
		}
	}

	steps := clerk.trace("shop", `{"limit":2}`)
	producer := b.connectTo("shop", "")
	producer.send("till", 1)
	b.connect().send("classified", 1)
	producer.send("baskets", 1)
	for _, e := range steps.until(insight.TraceEnded)[:2] {
		if e.Queue+strings.Join(e.Targets, "") != "baskets" {
			t.Errorf("the clerk's trace shows %+v", e)
		}
	}
}

// A spoke's administrator must get no further than the user that the spoke's link logs in as.
func TestALinksUserBoundsWhatItsBrokerMayAskOrMove(t *testing.T) {
	t.Parallel()
	far := serve(t, "far", "")
	hub := serve(t, "hub", linkTo(far))
	for vhost, queues := range map[string][]string{"/": {"open", "closed", "target"}, "shop": {"open", "target"}} {
		for _, queue := range queues {
			far.connectTo(vhost, "").declare(queue, nil).send(queue, 1)
		}
	}
	hub.do(`PUT users/spoke {"password":"spoke","tags":"link"}`,
		`PUT permissions/%2F/spoke {"configure":"","write":".*","read":"^(open|amq\\.default)$"}`, `PUT permissions/shop/spoke {"configure":"","write":"","read":".*"}`)
	spoke := serve(t, "spoke", strings.ReplaceAll(linkTo(hub), "guest", "spoke"))
	await(spoke, "GET insight/destinations", func(l insight.List[insight.Destination]) bool { return l.Total == 5 })

	expectText(t, spoke.do(`POST insight/queues/%2F/closed/move {"to":"open"}`), `"moved":0`, `may not read \"closed\"`)
	expectText(t, spoke.do("GET insight/queues/%2F/closed/messages"), `"messages":[]`, `"broker":"far"`)
	expectText(t, spoke.do(`POST insight/queues/shop/open/move {"to":"target"}`), `"moved":0`, `may not write \"amq.default\"`)
	expectText(t, spoke.do("GET insight/queues/shop/open"), `"parts":[]`, `may not write \"amq.default\"`)
	expectText(t, spoke.do(`POST insight/queues/%2F/open/move {"to":"target"}`), `"moved":1`)

	spoke.connectTo("shop", "").send("target", 1)
	await(spoke, "GET insight/queues/shop/target/explain", func(e insight.Explanation) bool {
		return len(e.Causes) == 1 && e.Causes[0].Cause == insight.LinkRefuses && strings.Contains(e.Causes[0].Text, `link user "spoke" may not write "target"`)
	})

	hub.do(`PUT permissions/%2F/spoke {"configure":"","write":".*","read":"^open$"}`)
	if q := read[insight.Queue](spoke, "GET "+queuePath("closed")); len(q.Parts) > 0 || len(q.Missing) != 2 ||
		!strings.Contains(q.Missing[0].Reason, `may not read "amq.default"`) || q.Missing[1].Reason != q.Missing[0].Reason {
		t.Errorf("a link that may not read is told %+v", q)
	}
}
