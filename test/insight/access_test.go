package insight_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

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

	b.do(`PUT users/clerk {"password":"clerk","tags":"monitoring"}`, `PUT permissions/shop/clerk {"configure":"","write":"","read":""}`,
		`PUT users/manager {"password":"manager","tags":"management"}`)
	if metrics := b.as("clerk").metrics(); strings.Contains(metrics, "classified") || !strings.Contains(metrics, "baskets") {
		t.Errorf("the clerk's metrics are %s", metrics)
	}
	for _, login := range []string{"", "manager:manager@"} {
		b.scrape(login+b.HTTP+"/metrics/detailed", http.StatusUnauthorized)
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

func TestATraceKeepsToItsUsersRights(t *testing.T) {
	t.Parallel()
	s := serve(t, "a", "")
	c, clerk := s.connect().declare("hr", nil).declare("mine", nil), s.as("clerk")
	s.do(`PUT users/clerk {"password":"clerk","tags":"management"}`, `PUT permissions/%2F/clerk {"configure":"","write":"","read":"^(amq\\..*|mine)$"}`,
		`PUT topic-permissions/%2F/clerk {"exchange":"amq.topic","write":"","read":"^pub\\."}`)
	trace := clerk.trace("/", `{}`)
	c.send("hr", 1)
	c.publish("amq.topic", "hr.salary", amqp.Publishing{})
	c.publish("amq.direct", "nowhere", amqp.Publishing{})
	c.send("mine", 1)
	expectStory(t, trace.until("routed"), "a unroutable", "a accepted", "a routed mine")

	for range 3 {
		clerk.trace("/", `{}`)
	}
	if status, body := clerk.try(`POST insight/trace/%2F {"seconds":1}`); status != http.StatusTooManyRequests {
		t.Errorf("a fifth trace: %d %s", status, body)
	}
	own := s.trace("/", `{}`)
	s.do(`PUT users/clerk {"password":"clerk","tags":""}`)
	expectText(t, trace.until(insight.TraceEnded)[0].Detail, "rights have ended")
	s.do(`PUT users/guest {"password":"changed","tags":"administrator"}`)
	expectText(t, own.until(insight.TraceEnded)[0].Detail, "rights have ended")
}

// A spoke's administrator must get no further than the user that the spoke's link logs in as.
func TestALinksUserBoundsWhatItsBrokerMayAskOrMove(t *testing.T) {
	t.Parallel()
	far := serve(t, "far", "")
	hub := serve(t, "hub", linkTo(far))
	for vhost, queues := range map[string][]string{"/": {"open", "closed", "target", "secret"}, "shop": {"open", "target"}} {
		for _, queue := range queues {
			far.connectTo(vhost, "").declare(queue, nil).send(queue, 1)
		}
	}
	hub.do(`PUT users/spoke {"password":"spoke","tags":"link"}`,
		`PUT permissions/%2F/spoke {"configure":"","write":"^(target|amq\\.default)$","read":"^(open|amq\\.default)$"}`, `PUT permissions/shop/spoke {"configure":"","write":"","read":".*"}`)
	spoke := serve(t, "spoke", strings.ReplaceAll(linkTo(hub), "guest", "spoke"))
	await(spoke, "GET insight/destinations", func(l insight.List[insight.Destination]) bool { return l.Total == 6 })

	expectText(t, spoke.do(`POST insight/queues/%2F/closed/move {"to":"open"}`), `"moved":0`, `may not read \"closed\"`)
	expectText(t, spoke.do("GET insight/queues/%2F/closed/messages"), `"messages":[]`, `"broker":"far"`)
	expectText(t, spoke.do(`POST insight/queues/shop/open/move {"to":"target"}`), `"moved":0`, `may not write \"amq.default\"`)
	expectText(t, spoke.do("GET insight/queues/shop/open"), `"parts":[]`, `may not write \"amq.default\"`)
	expectText(t, spoke.do(`POST insight/queues/%2F/open/move {"to":"secret"}`), `"moved":0`, `"left":1`, `may not write \"secret\"`)
	expectText(t, spoke.do(`POST insight/queues/%2F/open/move {"to":"target"}`), `"moved":1`)

	filtered := serve(t, "filtered", linkTo(hub)+`exclude = ["closed"]`)
	awaitBrokers(4, filtered, spoke)
	for _, asker := range []site{spoke, filtered} {
		for _, filter := range []string{`"destination":"closed"`, `"header":"n"`} {
			response := asker.request("POST insight/trace/%2F {" + filter + "}")
			var started insight.Event
			must(t, errors.Join(json.NewDecoder(response.Body).Decode(&started), response.Body.Close()))
			if len(started.Brokers) != 1 || len(started.Missing) != 3 {
				t.Errorf("a trace by %s starts with %+v", filter, started)
			}
		}
		trace, c := asker.trace("/", `{"destination":"open"}`), far.connect()
		c.send("closed", 1)
		c.send("open", 1)
		expectStory(t, trace.until("routed"), "far accepted", "far routed open")
	}
	filtered.connect().declare("closed", nil)
	expectText(t, filtered.do(`POST insight/queues/%2F/open/move {"to":"closed"}`), `"moved":0`, `"left":2`, "filter")

	hub.do(`PUT parameters/shovel/%2F/known {"value":{"src-uri":"amqp://","src-queue":"a","dest-uri":"amqp://guest:guest@`+far.AMQP+`","dest-queue":"b"}}`,
		`PUT parameters/shovel/shop/hidden {"value":{"src-uri":"amqp:///shop","src-queue":"a","dest-uri":"amqp://guest:guest@`+far.AMQP+`","dest-queue":"b"}}`)
	await(spoke, "GET insight/map", func(m insight.Map) bool { return edgeBetween(m, "broker:hub", "site:"+far.AMQP).Kind != "" })
	if body := spoke.do("GET insight/map"); strings.Contains(body, "hidden") {
		t.Errorf("a link with no rights in shop is told %s", body)
	}

	spoke.connectTo("shop", "").send("target", 1)
	await(spoke, "GET insight/queues/shop/target/explain", func(e insight.Explanation) bool {
		return len(e.Causes) == 1 && e.Causes[0].Cause == insight.LinkRefuses && strings.Contains(e.Causes[0].Text, `link user "spoke" may not write "target"`)
	})

	hub.do(`PUT permissions/%2F/spoke {"configure":"","write":".*","read":"^open$"}`)
	if q := read[insight.Queue](spoke, "GET "+queuePath("closed")); len(q.Parts) > 0 || len(q.Missing) != 3 ||
		!strings.Contains(q.Missing[0].Reason, `may not read "amq.default"`) || q.Missing[2].Reason != q.Missing[0].Reason {
		t.Errorf("a link that may not read is told %+v", q)
	}
}
