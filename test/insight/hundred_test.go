package insight_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft"
	"github.com/weftmq/weft/internal/insight"
	"github.com/weftmq/weft/test/harness"
)

var manyQueues = flag.Int("queues", 100, "declare `N` queues among a hundred brokers in place of twenty, and time each route")

// embed starts a broker in this process.
func embed(t *testing.T, name string, dials ...site) site {
	dir, config := t.TempDir(), fmt.Sprintf("name = %q\n", name)
	for _, other := range dials {
		config += linkTo(other)
	}
	must(t, os.WriteFile(filepath.Join(dir, "weft.toml"), []byte(config), 0o600))
	b, err := weft.Start(weft.Options{DataDir: filepath.Join(dir, "data"), ConfigFile: filepath.Join(dir, "weft.toml")})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return site{&harness.Weft{AMQP: strings.Trim(strings.TrimPrefix(b.URL(), "amqp:"), "/"), HTTP: strings.TrimPrefix(b.HTTPURL(), "http://")}, t, "guest"}
}

// Four hubs stand in a row, and share the spokes. A hundred brokers take half of this package's CPU time, so they need the flag.
func TestOneOfUpToAHundredBrokersAnswersForAll(t *testing.T) {
	t.Parallel()
	const hubs = 4
	brokers, atScale := 20, *manyQueues != 100
	if atScale {
		brokers = 100
	}
	all := []site{embed(t, "b00")}
	for i := 1; i < brokers; i++ {
		parent := i % hubs
		if i < hubs {
			parent = i - 1
		}
		all = append(all, embed(t, fmt.Sprintf("b%02d", i), all[parent]))
	}
	asked := all[hubs]
	awaitBrokers(brokers, asked)
	for i, s := range all {
		var queues []string
		for n := i; n < *manyQueues; n += brokers {
			queues = append(queues, fmt.Sprintf(`{"name":"q%d","vhost":"/","durable":true,"auto_delete":false,"arguments":{}}`, n))
		}
		s.do(`POST definitions {"queues":[` + strings.Join(queues, ",") + `]}`)
	}
	await(asked, "GET insight/destinations?limit=0", func(l insight.List[insight.Destination]) bool { return l.Total == *manyQueues })
	for _, s := range all[brokers-10:] {
		s.connect().declare("q0", nil).send("q0", 3)
	}

	e := await(asked, "GET "+queuePath("q0")+"/explain", func(e insight.Explanation) bool { return len(e.Missing) == 0 })
	summary := fmt.Sprintf("30 messages wait on b%[1]d0, b%[1]d1, b%[1]d2, b%[1]d3 and 6 more.", brokers/10-1)
	if len(e.Parts) != 11 || e.Summary != summary || len(e.Causes) != 1 {
		t.Errorf("got %d parts, %q and %+v", len(e.Parts), e.Summary, e.Causes)
	}
	await(asked, "GET insight/map", func(m insight.Map) bool {
		return len(m.Nodes) == brokers && len(m.Edges) == brokers-1 && !slices.ContainsFunc(m.Nodes, func(n insight.Node) bool { return n.Figures == nil })
	})
	if atScale {
		timeRoutes(asked)
	}
}

func timeRoutes(s site) {
	for _, path := range []string{
		"insight/map", "insight/destinations", "insight/subscriptions", "insight/top", "insight/flow/%2F/queue/q0", queuePath("q0") + "/explain", queuePath("q0") + "/messages",
	} {
		var times []time.Duration
		var bytes int
		for range 5 {
			time.Sleep(1100 * time.Millisecond) // As a page polls, so that nothing is answered from the last time.
			began := time.Now()
			bytes = len(s.do("GET " + path))
			times = append(times, time.Since(began))
		}
		first := times[0]
		slices.Sort(times)
		s.t.Logf("%-34s first %v, median %v, %d bytes", path, first.Round(time.Millisecond), times[2].Round(100*time.Microsecond), bytes)
	}
}
