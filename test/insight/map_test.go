package insight_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/insight"
)

func edgeBetween(m insight.Map, from, to string) insight.Edge {
	for _, e := range m.Edges {
		if e.From == from && e.To == to {
			return e
		}
	}
	return insight.Edge{}
}

func moves(rate *float64) bool { return rate != nil && *rate > 0 }
func rests(rate *float64) bool { return rate != nil && *rate == 0 }

func TestTheMapFollowsTrafficAndLosesAKilledHub(t *testing.T) {
	t.Parallel()
	a, hub, b := chain(t)
	consumer := b.connect().declare("orders", nil).declare("prices", nil)
	must(t, consumer.QueueBind("prices", "price.*", "amq.topic", false, amqp.Table{"x-selector": "n IS NULL"}))
	consumer.keepAcknowledging("orders", 0)
	consumer.keepAcknowledging("prices", 0)
	a.connect().keepPublishing("", "orders")
	a.connect().keepPublishing("amq.topic", "price.eu")

	m := await(b, "GET insight/map", func(m insight.Map) bool {
		toA, toB := edgeBetween(m, "broker:hub", "broker:a"), edgeBetween(m, "broker:hub", "broker:b")
		return rests(toA.Rate) && moves(toA.RateBack) && moves(toB.Rate) && rests(toB.RateBack) &&
			m.Nodes[0].Figures.PublishRate > 0 && m.Nodes[1].Figures.DeliverRate > 0
	})
	path := insight.Path{
		From: "a", To: "b", Nodes: []string{"broker:a", "broker:hub", "broker:b"},
		Edges: []string{edgeBetween(m, "broker:hub", "broker:a").ID, edgeBetween(m, "broker:hub", "broker:b").ID},
	}
	for _, destination := range []string{"queue/orders", "topic/price.eu", "topic/price.*"} {
		await(hub, "GET insight/flow/%2F/"+destination, func(f insight.Flow) bool {
			return len(f.Producers) == 1 && f.Producers[0].Broker == "a" && len(f.Consumers) == 1 && f.Consumers[0].Broker == "b" &&
				fmt.Sprint(f.Paths) == fmt.Sprint([]insight.Path{path})
		})
	}
	if f := read[insight.Flow](hub, "GET insight/flow/%2F/topic/news"); len(f.Producers)+len(f.Consumers)+len(f.Paths) > 0 {
		t.Errorf("a topic that nobody uses has the flow %+v", f)
	}
	expectText(t, hub.do("GET insight/destinations?elsewhere=true&name=ORD"), `{"total":1,"items":[{"vhost":"/","kind":"queue","name":"orders","brokers":["b"],"consumers":1}]`)
	expectText(t, hub.do("GET insight/destinations?kind=topic"), `"total":1`, `"name":"price.*"`)
	expectText(t, b.do("GET insight/destinations?elsewhere=true"), `"total":0`)
	expectText(t, hub.do("GET insight/subscriptions"), `"total":1`, `"name":"prices","broker":"b","durable":true,"topics":["price.*"],"selector":"n IS NULL"`)
	await(hub, "GET insight/top?limit=1", func(l insight.List[insight.Activity]) bool {
		return l.Total == 2 && len(l.Items) == 1 && l.Items[0].PublishRate > 0 && l.Items[0].AckRate > 0 && l.Items[0].Brokers == 2
	})
	expectText(t, hub.run("top"), "The network of hub", "\nhub ", "\norders ", "\nprices ")
	expectText(t, hub.run("network", "--format", "dot"), "digraph weft {", `"broker:hub" -> "broker:b" [label="`, `/s back"]`)

	killed := time.Now()
	hub.Kill()
	m = await(b, "GET insight/map", func(m insight.Map) bool {
		e := edgeBetween(m, "broker:hub", "broker:b")
		return !e.Up && !e.Since.IsZero() && strings.Contains(e.Reason, "closed the connection")
	})
	if took := time.Since(killed); took > 5*time.Second {
		t.Errorf("the map took %v to lose the hub", took)
	}
	if reachable := slices.DeleteFunc(m.Nodes, func(n insight.Node) bool { return !n.Reachable }); len(reachable) != 1 || len(m.Missing) != 2 {
		t.Errorf("the map still has %+v, and misses only %+v", reachable, m.Missing)
	}
}

func TestTheMapShowsUpstreamsShovelsAndDeadAddresses(t *testing.T) {
	t.Parallel()
	upstream, gone := serve(t, "upstream", ""), serve(t, "gone", "")
	gone.Kill()
	b := serve(t, "b", linkTo(gone))
	a := serve(t, "a", linkTo(b))
	b.connect().declare("orders", nil).keepAcknowledging("orders", 0)
	upstream.connect().declare("orders", nil).keepPublishing("", "orders")
	b.do(`PUT parameters/federation-upstream/%2F/east {"value":{"uri":"`+upstream.URL()+`%2F"}}`,
		`PUT policies/%2F/federate {"pattern":"^orders$","definition":{"federation-upstream":"east"}}`,
		`PUT parameters/shovel/shop/out {"value":{"src-uri":"amqp:///shop","src-queue":"q","dest-uri":"amqp://guest:secret@`+gone.AMQP+`","dest-queue":"q"}}`)

	await(a, "GET insight/map", func(m insight.Map) bool {
		in, out := edgeBetween(m, "site:"+upstream.AMQP, "broker:b"), edgeBetween(m, "broker:b", "site:"+gone.AMQP)
		named := slices.ContainsFunc(m.Nodes, func(n insight.Node) bool { return n.ID == in.From && n.Name == "east" })
		return named && in.Kind == insight.KindFederation && in.Up && moves(in.Rate) && in.Label == "upstream east: queue orders" &&
			out.Kind == insight.KindShovel && !out.Up && strings.Contains(out.Reason, "refused") && out.VHost == "shop" &&
			edgeBetween(m, "broker:b", "address:"+gone.AMQP).Reason == "cannot connect: connection refused"
	})
	if body := a.do("GET insight/map"); strings.Contains(body, "secret") {
		t.Errorf("the map shows a password: %s", body)
	}

	a.do(`PUT users/watcher {"password":"watcher","tags":"monitoring"}`, `PUT permissions/shop/watcher {"configure":"","write":"","read":""}`,
		`PUT users/manager {"password":"manager","tags":"management"}`, `PUT permissions/shop/manager {"configure":"","write":"","read":""}`)
	if body := a.as("watcher").do("GET insight/map"); strings.Contains(body, "east") || strings.Contains(body, upstream.AMQP) || !strings.Contains(body, "shovel out") {
		t.Errorf("a monitor of shop alone sees %s", body)
	}
	if body := a.as("manager").do("GET insight/map"); strings.Contains(body, "site:") || strings.Contains(body, "figures") || strings.Contains(body, "rate") {
		t.Errorf("a user who is no monitor sees %s", body)
	}
}
