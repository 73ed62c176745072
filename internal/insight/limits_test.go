package insight

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/federation"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network"
)

func TestAPageOfLargeMessagesEndsEarly(t *testing.T) {
	s, client := alone(t)
	batch, stored := s.Broker.NewBatch(), make(chan error, 1)
	m := &message.Message{Key: "q", Raw: make([]byte, 4<<20)}
	for range 17 {
		batch.Arrive(client.VHost().Queue("q"), broker.Arrival{Message: m})
	}
	batch.Commit(nil, func(err error) { stored <- err })
	must(t, <-stored)
	for skip, more := range []bool{true, false} {
		page, err := s.Browse(t.Context(), "/", "q", "", skip, MaxItems)
		if must(t, err); len(page.Messages) != 16 || page.More != more {
			t.Errorf("from %d of 17, a page has %d messages of 4 MiB, and more is %v", skip, len(page.Messages), page.More)
		}
	}
}

func TestAPartListsOnlySoManyConsumersAndTheStalledFirst(t *testing.T) {
	all := make([]broker.ConsumerCondition, 51)
	last := &all[50]
	last.Tag, last.Active, last.Stall, last.StalledAt = "stalled", true, broker.WindowFull, time.Now().Add(-time.Hour).UnixMilli()
	r := partReport{Part: new(Part)}
	if r.listConsumers(all); len(r.Part.Consumers) != 50 || r.Part.ConsumerCount != 51 || r.Part.Consumers[0].Tag != "stalled" {
		t.Errorf("%d of %d are listed, from %+v", len(r.Part.Consumers), r.Part.ConsumerCount, r.Part.Consumers[0])
	}
}

func TestAnExplanationHasOnlySoManyCausesOfOneKind(t *testing.T) {
	var in inquest
	for range 6 {
		in.add(Cause{Cause: LinkDown})
	}
	if in.add(Cause{Cause: QueueFull}); len(in.causes) != 6 || in.causes[5].Cause != QueueFull {
		t.Errorf("got %+v, want five of the first kind and then the other", in.causes)
	}
}

func TestAFlowHasOnlySoManyPaths(t *testing.T) {
	s, _ := alone(t)
	shares := []reply[share]{{id: "producer"}}
	for i := range 1001 {
		id := strconv.Itoa(i)
		shares[0].body.Ways = append(shares[0].body.Ways, network.Way{To: id, Open: true})
		shares = append(shares, reply[share]{id: id, body: share{Consumers: 1}})
	}
	if f := s.draw(Flow{Kind: KindQueue}, shares); len(f.Paths) != 1000 || len(f.Consumers) != 1001 {
		t.Errorf("%d paths lead to %d brokers with consumers", len(f.Paths), len(f.Consumers))
	}
}

// manyUpstreams has one link to each.
type manyUpstreams struct{ unfederated }

func (manyUpstreams) Links() (all []federation.LinkStatus) {
	for i := range 501 {
		all = append(all, federation.LinkStatus{VHost: "/", Upstream: strconv.Itoa(i), URI: "amqp://there"})
	}
	return all
}

func TestABrokerShowsOnlySoManyEdgesToOtherSites(t *testing.T) {
	s := &Service{Options: Options{Federation: manyUpstreams{}}}
	if got := len(s.feeds("/")); got != 500 {
		t.Errorf("got %d edges", got)
	}
}

func TestOnlySoManyVirtualHostsHaveMetricsOfTheirOwn(t *testing.T) {
	s, client := alone(t)
	metrics := make(chan prometheus.Metric)
	go func() {
		defer close(metrics)
		s.collectQueues(metrics, slices.Repeat([]*broker.VHost{client.VHost()}, 101), func(string) bool { return true })
	}()
	listed := 0
	for m := range metrics {
		if m.Desc() == vhostQueues {
			listed++
		}
	}
	if listed != 100 {
		t.Errorf("%d of 101 are listed", listed)
	}
}
