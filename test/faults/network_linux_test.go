//go:build interop

package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

// The ports of the listeners beside AMQP's.
var ports = map[string]string{"openwire": "61616", "stomp": "61613", "mqtt": "1883", "xmpp": "5222", "kafka": "9092", "rocketmq": "10911"}

func (n *node) listener(protocol string) string { return n.host + ":" + ports[protocol] }

// network is a triangle of a cell and two single brokers, with flows between them.
type network struct {
	*run
	flows                 []*flow
	publishing, consuming crew
}

func newNetwork(t *testing.T) *network {
	l := newLab(t, harness.Binary(t))
	const size = 3
	options := func(name string, dials ...int) func(*node) harness.Options {
		return func(n *node) harness.Options {
			return harness.Options{Name: name, DataDir: l.mountDisk(n), Flags: []string{"--pprof", profiles}, Config: l.networkConfig(n, dials)}
		}
	}
	l.addCell(size, options("cell", size+1))
	east := l.addSingle("east", options("east", size+2))
	west := l.addSingle("west", options("west", 1, 2, 3))
	l.open()

	n := &network{run: newRun(&load{lab: l})}
	t.Cleanup(n.publishing.stop)
	t.Cleanup(n.consuming.stop)
	for i, p := range startProtocols(t) {
		// Each link carries half of the protocols one way, and half the other.
		from, to := east, west
		if i%2 == 1 {
			from, to = west, east
		}
		n.addFlow(p, p.name+"-in", []*node{from}, l.nodes)
		n.addFlow(p, p.name+"-out", l.nodes, []*node{to})
	}
	return n
}

func (l *lab) networkConfig(n *node, dials []int) string {
	var config strings.Builder
	// Messages in doubt would otherwise be allowed to arrive twice.
	config.WriteString("[network]\nin_doubt_timeout = 'never'\n")
	for protocol := range ports {
		fmt.Fprintf(&config, "[[listener]]\nprotocol = %q\naddress = %q\n", protocol, n.listener(protocol))
	}
	var addresses []string
	for _, host := range dials {
		addresses = append(addresses, strconv.Quote(l.host(host)+":5672"))
	}
	fmt.Fprintf(&config, "[[link]]\nto = [%s]\nuser = %q\npassword = %q\n", strings.Join(addresses, ", "), user, password)
	config.WriteString("[[user]]\nname = 'anyone'\nlogin = 'anonymous'\npermissions = 'all'\n")
	return config.String() + userTable("xmpp-in") + userTable("xmpp-out")
}

// crew is clients that are stopped together.
type crew struct {
	cancels []context.CancelFunc
	running sync.WaitGroup
}

func (c *crew) start(work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	c.cancels = append(c.cancels, cancel)
	c.running.Go(func() { work(ctx) })
}

func (c *crew) stop() {
	for _, cancel := range c.cancels {
		cancel()
	}
	c.cancels = nil
	c.running.Wait()
}

func (n *network) startFlows() (since Time) {
	since = n.clock.now()
	for _, f := range n.flows {
		n.consuming.start(f.consume)
		n.publishing.start(f.publish)
	}
	return since
}

// awaitFlowing waits until every flow has had a confirm and a delivery, and the cell is whole.
func (n *network) awaitFlowing(since Time) {
	n.t.Helper()
	slowest := "none"
	n.await(func() error {
		for _, f := range n.flows {
			for _, c := range []*client{&f.publisher.client, &f.consumer.client} {
				if Time(c.progress.Load()) <= since {
					slowest = f.name
					return c.stuck()
				}
			}
		}
		return nil
	})
	n.logf("every flow moves; the last was %s", slowest)
	n.awaitWhole()
}

// rest stops the clients once all that was confirmed has arrived, and no broker holds
// a message for them. If something never arrives, Check will say what.
func (n *network) rest() {
	n.t.Helper()
	n.publishing.stop()
	n.within(stallLimit, func() bool { return !slices.ContainsFunc(n.flows, (*flow).incomplete) })
	n.await(n.stranded)
	n.consuming.stop()
}

var backlogs = []string{"weft_messages_ready", "weft_messages_unacknowledged", "weft_messages_outboxed", "weft_stream_group_lag"}

func (n *network) stranded() error { return n.reports("0", backlogs...) }

func (n *network) unlinked() error { return n.reports("1", "weft_link_up") }

var errOtherValue = errors.New("a metric has another value")

// reports returns an error unless every broker has each of these metrics, and only at this value.
func (n *network) reports(value string, wanted ...string) error {
	seen := map[string]int{}
	for _, b := range n.all() {
		metrics, err := request(http.DefaultClient, http.MethodGet, b.HTTP+"/metrics", "")
		details, detailsErr := request(http.DefaultClient, http.MethodGet, b.HTTP+"/metrics/detailed", "")
		if err := errors.Join(err, detailsErr); err != nil {
			return err
		}
		for line := range strings.Lines(metrics + details) {
			if name := line[:max(0, strings.IndexAny(line, " {"))]; slices.Contains(wanted, name) {
				if seen[name]++; !strings.HasSuffix(line, " "+value+"\n") {
					return fmt.Errorf("%w than %s: %s has %s", errOtherValue, value, b.Name, line)
				}
			}
		}
	}
	for _, name := range wanted {
		if seen[name] < 1+len(n.singles) { // A follower need not.
			return fmt.Errorf("some broker does not report %s", name)
		}
	}
	return nil
}

func (n *network) history() History {
	h := History{Cuts: n.cuts}
	for _, f := range n.flows {
		f.addTo(&h)
	}
	return h
}

func (n *network) flowTotals(h History) string {
	var lines []string
	for i, f := range n.flows {
		own := History{Publishers: h.Publishers[i : i+1], Sessions: slices.DeleteFunc(slices.Clone(h.Sessions), func(s Session) bool { return s.Queue != f.name })}
		t := own.Totals()
		lines = append(lines, fmt.Sprintf("%-13s %6d sent, %6d confirmed, %6d delivered, %6d flagged, %4d connections",
			f.name, t.Sent, t.Confirmed, t.Delivered, t.Flagged, f.publisher.connections+len(own.Sessions)))
	}
	return strings.Join(lines, "\n")
}

// api is for requests whose answer says nothing more than that they worked.
func (n *node) api(method, path, body string) error {
	_, err := request(http.DefaultClient, method, n.HTTP+"/api/"+path, body)
	return err
}

var errNotFound = errors.New("not found")

// remove is a DELETE that may be tried again.
func (n *node) remove(path string) error {
	if err := n.api(http.MethodDelete, path, ""); !errors.Is(err, errNotFound) {
		return err
	}
	return nil
}

// request leaves no connection open, which would count as the broker's.
func request(client *http.Client, method, address, body string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, method, "http://"+address, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	r.Close = true
	r.SetBasicAuth(user, password)
	response, err := client.Do(r)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
	case response.StatusCode == http.StatusNotFound:
		err = fmt.Errorf("%s %s: %w: %s", method, address, errNotFound, text)
	case response.StatusCode >= http.StatusBadRequest:
		err = fmt.Errorf("%s %s: %s %s", method, address, response.Status, text)
	}
	return string(text), err
}
