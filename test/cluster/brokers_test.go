// Package cluster_test tests balancing, redistribution, draining and forgetting on
// real weft processes, as clients and operators see them.
package cluster_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

var must = testkit.Must

// balancing returns the settings for one mode and one redistribution delay.
func balancing(mode, delay string) string {
	return fmt.Sprintf("[[balance]]\nmode = %q\n[[redistribution]]\nmatch = \"#\"\ndelay = %q\n", mode, delay)
}

type broker struct {
	*harness.Weft
	t    *testing.T
	auto string // The address that serves every protocol.
}

func serve(t *testing.T, name, config string, dials ...*broker) *broker {
	t.Helper()
	auto, err := harness.FreeAddress()
	must(t, err)
	for _, other := range dials {
		config += harness.LinkTo(other.Weft)
	}
	config += fmt.Sprintf("[[listener]]\nname = \"any\"\nprotocol = \"auto\"\naddress = %q\n", auto)
	return &broker{harness.Serve(t, harness.Options{Name: name, Config: config}), t, auto}
}

func pair(t *testing.T, config string) (a, b *broker) {
	t.Helper()
	a = serve(t, "a", config)
	b = serve(t, "b", config, a)
	awaitLinks(1, a, b)
	return a, b
}

// trio returns a symmetric cluster.
func trio(t *testing.T, config string) (a, b, c *broker) {
	t.Helper()
	a, b = pair(t, config)
	c = serve(t, "c", config, a, b)
	awaitLinks(3, a, b, c)
	return a, b, c
}

func (b *broker) admin() *admin.Client {
	client, err := admin.NewClient(b.HTTP)
	must(b.t, err)
	return client
}

func (b *broker) status() network.Status {
	b.t.Helper()
	status, err := b.admin().Network(b.t.Context())
	must(b.t, err)
	return status
}

func (b *broker) knows(name string) bool {
	for _, other := range b.status().Brokers {
		if other.Name == name {
			return true
		}
	}
	return false
}

func (b *broker) metric(name string) int {
	b.t.Helper()
	value, err := b.admin().Metric(b.t.Context(), name)
	must(b.t, err)
	return int(value)
}

func (b *broker) awaitMetric(name string, want int) {
	b.t.Helper()
	harness.Eventually(b.t, fmt.Sprint(name, " to be ", want), func() bool { return b.metric(name) == want })
}

// request calls an HTTP route as guest.
func (b *broker) request(method, path string) *http.Response {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), method, "http://guest:guest@"+b.HTTP+path, nil)
	must(b.t, err)
	response, err := (&http.Client{Timeout: harness.Patience}).Do(request)
	must(b.t, err)
	b.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

// call is request, and reads the whole answer.
func (b *broker) call(method, path string) (status int, body string) {
	b.t.Helper()
	response := b.request(method, path) //nolint:bodyclose // At the end of the test.
	text, err := io.ReadAll(response.Body)
	must(b.t, err)
	return response.StatusCode, string(text)
}

// awaitLinks waits until each broker sees this many links up in the whole network.
func awaitLinks(links int, brokers ...*broker) {
	for _, b := range brokers {
		b.t.Helper()
		harness.Eventually(b.t, "the links", func() bool {
			up := 0
			for _, link := range b.status().Links {
				if link.Up {
					up++
				}
			}
			return up == links
		})
	}
}

// spread waits until all the brokers have heard what each has done so far. A broker's
// news travels in order, and an exclusive queue is routable past every filter.
func spread(brokers ...*broker) {
	var clients []*client
	for _, b := range brokers {
		clients = append(clients, b.connect())
	}
	for _, owner := range clients {
		owner.t.Helper()
		marker := owner.exclusive()
		for _, c := range clients {
			harness.Eventually(c.t, "the news to spread", func() bool { return c.routes("", marker) })
		}
		_, err := owner.QueueDelete(marker, false, false, false)
		must(owner.t, err)
	}
	for _, c := range clients {
		c.disconnect()
	}
}
