//go:build interop

package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

// declareMany declares queues named PREFIX00000 and up.
func declareMany(t testing.TB, w *harness.Weft, prefix string, count int) {
	t.Helper()
	queues := make([]string, count)
	for i := range queues {
		queues[i] = fmt.Sprintf(`{"vhost": "/", "name": "%s%05d", "durable": true}`, prefix, i)
	}
	w.API(t, http.MethodPost, "definitions", `{"queues": [`+strings.Join(queues, ",")+`]}`, nil)
}

// serveLargeNetwork starts four hubs, each linked to the others and to 24 spokes.
// The first hub has 10,000 queues, and every other broker 100.
func serveLargeNetwork(t testing.TB) (all []*harness.Weft) {
	t.Helper()
	const brokers, hubs = 100, 4
	for i := range brokers {
		name, dials := fmt.Sprintf("hub%d", i), all
		if i >= hubs {
			name, dials = fmt.Sprintf("spoke%02d", i), all[i%hubs:][:1]
		}
		all = append(all, harness.Serve(t, harness.Options{Name: name, Config: harness.LinkTo(dials...)}))
	}
	declareMany(t, all[0], "q", 10_000)
	for i, w := range all[1:] {
		declareMany(t, w, fmt.Sprintf("far%02d-", i), 100)
	}
	harness.Eventually(t, "every queue to be known", func() bool {
		return strings.Contains(get(t, all[0], "insight/destinations?limit=1"), `"total":19900`)
	})
	return all
}

// BenchmarkALargeNetwork reports how long a user waits for each page, as the median of the rounds.
func BenchmarkALargeNetwork(b *testing.B) {
	browser := visitAsGuest(b, serveLargeNetwork(b)[0].HTTP)
	visits := []struct{ name, at, shows string }{
		{"map", "#/map", "100 brokers and 102 links"},
		{"queues", "#/queues", "1–50 of 10,000"},
		{"queue", "#/queues/%2F/far70-00001", "On each broker"},
		{"sorted", "#/queues?sort=messages_ready&down=true", "q09999"},
		{"subscriptions", "#/subscriptions", "Nobody subscribes"},
		{"filtered", "#/queues?name=4242", "q04242"},
		{"followed", "#/map?vhost=%2F&kind=queue&name=far70-00001", "Consumed on"},
		{"overview", "#/", "No message is moving"},
	}
	waits := map[string][]time.Duration{}
	for b.Loop() {
		for _, v := range visits {
			time.Sleep(time.Second) // Or the broker would answer from its last survey.
			began := time.Now()
			browser.do("seeDrawn", with{"at": v.at, "text": v.shows})
			waits[v.name] = append(waits[v.name], time.Since(began))
		}
	}
	for name, times := range waits {
		slices.Sort(times)
		b.ReportMetric(float64(times[len(times)/2].Milliseconds()), "ms/"+name)
	}
}
