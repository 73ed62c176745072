//go:build unix

package cell_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/test/harness"
)

// awaitNetwork waits until a broker sees itself, one other broker and some links up, and returns the other.
func (s *site) awaitNetwork(linksUp func(int) bool) (other network.BrokerStatus) {
	s.t.Helper()
	s.insist("two brokers and their links", func(ctx context.Context) error {
		client, err := admin.NewClient(s.next().HTTP)
		if err != nil {
			return err
		}
		status, err := client.Network(ctx)
		up := 0
		for _, l := range status.Links {
			if l.Up {
				up++
			}
		}
		for _, b := range status.Brokers {
			if b.Name != status.Self {
				other = b
			}
		}
		if err == nil && (len(status.Brokers) != 2 || !other.Reachable || !linksUp(up)) {
			err = fmt.Errorf("the network is %+v", status)
		}
		return err
	})
	return other
}

// awaitQueue waits until a site has heard of a queue, without making a part of it.
func (s *site) awaitQueue(name string) {
	s.t.Helper()
	s.do("news of queue "+name, func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclarePassive(name, true, false, false, false, nil)
		return err
	})
}

func TestNetworkLinksResumeAfterFailovers(t *testing.T) {
	t.Parallel()
	const login = "[cluster_login]\npassword = 'a password of the cluster'\n"
	addresses := func(cell *site) string {
		return fmt.Sprintf("[%q, %q, %q]", cell.brokers[0].AMQP, cell.brokers[1].AMQP, cell.brokers[2].AMQP)
	}
	for name, tc := range map[string]struct {
		configs func(cell *site, far *harness.Weft) (ofCell, ofFar string)
		linksUp func(int) bool
	}{
		"the cell dials": {
			func(_ *site, far *harness.Weft) (string, string) { return harness.LinkTo(far), "" },
			func(up int) bool { return up == 1 },
		},
		"each node is dialled": {
			func(cell *site, _ *harness.Weft) (string, string) { return "", harness.LinkTo(cell.brokers...) },
			func(up int) bool { return up >= 2 },
		},
		"a cluster lists the nodes": {
			func(cell *site, _ *harness.Weft) (string, string) {
				return login, login + "[[link]]\ncluster = true\nto = " + addresses(cell)
			},
			func(up int) bool { return up == 1 },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, w := harness.NewCell(t, 3, harness.Options{}), harness.Serve(t, harness.Options{Name: "far"})
			cell, far := siteOfCell(t, c), siteOf(t, w)
			ofCell, ofFar := tc.configs(cell, w)
			cell.configure(harness.Options{Config: ofCell})
			c.Start(c.Nodes...)
			c.AwaitVoters()
			far.configure(harness.Options{Name: "far", Config: ofFar})
			far.reload()
			first := far.awaitNetwork(tc.linksUp)

			// A message waits in its publisher's part and is pulled, or has no part there and is pushed.
			cell.declare("pulled-out", "pushed-in", "pulled-in")
			far.declare("pulled-in", "pushed-out", "pulled-out")
			cell.awaitQueue("pushed-out")
			far.awaitQueue("pushed-in")
			failOverUnder(t, c, cell, func() {
				if now := far.awaitNetwork(tc.linksUp); now != first {
					t.Errorf("the cell was %+v, and is now %+v", first, now)
				}
			},
				&flow{name: "pushed-out", from: cell, to: far, ordered: true}, &flow{name: "pulled-out", from: cell, to: far, ordered: true},
				&flow{name: "pushed-in", from: far, to: cell, ordered: true}, &flow{name: "pulled-in", from: far, to: cell, ordered: true})
			for _, w := range append(cell.brokers, w) {
				if log := w.Log(); strings.Contains(log, "is a copy") {
					t.Errorf("a leader was taken for a copy:\n%s", log)
				}
			}
		})
	}
}

func (s *site) configure(o harness.Options) {
	s.t.Helper()
	for _, w := range s.brokers {
		if err := w.Configure(o); err != nil {
			s.t.Fatal(err)
		}
	}
}

func (s *site) reload() {
	s.t.Helper()
	for _, w := range s.brokers {
		if err := w.Signal(syscall.SIGHUP); err != nil {
			s.t.Fatal(err)
		}
	}
}

func TestFederationAndShovelsResumeAfterFailovers(t *testing.T) {
	t.Parallel()
	c := harness.ServeCell(t, 3, harness.Options{})
	cell, far := siteOfCell(t, c), siteOf(t, harness.Serve(t, harness.Options{Name: "far"}))
	var flows []*flow
	for direction, ends := range map[string][2]*site{"out": {cell, far}, "in": {far, cell}} {
		from, to := ends[0], ends[1]
		exchange, queue, pushed := "exchange-"+direction, "queue-"+direction, "shovel-"+direction
		to.declare(exchange, queue, pushed)
		from.declare(queue, pushed)
		to.put("parameters/federation-upstream/%2F/other", map[string]any{"value": map[string]any{"uri": from.uris(), "reconnect-delay": 0.05}})
		to.put("policies/%2F/federate", map[string]any{
			"pattern": "^(exchange|queue)-" + direction + "$", "apply-to": "all", "definition": map[string]any{"federation-upstream": "other"},
		})
		from.put("parameters/shovel/%2F/push", map[string]any{"value": map[string]any{
			"src-uri": "amqp://", "src-queue": pushed, "dest-uri": to.uris(), "dest-queue": pushed, "reconnect-delay": 0.05,
		}})
		from.shows("exchanges/%2F/"+exchange+"/bindings/source", "federation: ")
		flows = append(flows, &flow{name: exchange, exchange: exchange, from: from, to: to}, &flow{name: queue, from: from, to: to}, &flow{name: pushed, from: from, to: to})
	}
	failOverUnder(t, c, cell, func() {}, flows...)

	if queues := far.api(http.MethodGet, "/api/queues/%2F?columns=name", nil); strings.Count(string(queues), "federation: exchange-in") != 1 {
		t.Errorf("the cell's leaders should share one upstream queue, but there are %s", queues)
	}
}

// uris has short timeouts, by which a link leaves a frozen node, and an upstream lets go of one.
func (s *site) uris() (uris []string) {
	for _, w := range s.brokers {
		uris = append(uris, w.URL()+"%2F?heartbeat=1&connection_timeout=1000")
	}
	return uris
}

func TestAGrownCellKeepsItsPlaceAndKeepsItsCopyOut(t *testing.T) {
	t.Parallel()
	far := siteOf(t, harness.Serve(t, harness.Options{Name: "far"}))
	options := harness.Options{Config: harness.LinkTo(far.brokers...)}
	oneLink := func(up int) bool { return up == 1 }
	original := harness.Serve(t, options)
	single := far.awaitNetwork(oneLink)
	copied, err := harness.NewWeft(harness.Binary(t), t.TempDir(), options)
	if err == nil {
		err = errors.Join(original.Stop(), os.CopyFS(copied.DataDir, os.DirFS(original.DataDir)))
	}
	if err != nil {
		t.Fatal(err)
	}
	c := harness.NewCell(t, 0, options)
	founder := c.Adopt(original)
	c.Add(options)
	c.Add(options)
	c.Start(c.Nodes...)
	c.AwaitVoters()
	founder.Kill()
	c.Leader()
	cell := siteOfCell(t, c)
	cell.declare("after")
	far.awaitQueue("after")
	if now := far.awaitNetwork(oneLink); now != single {
		t.Errorf("the broker was %+v, and as a cell is %+v", single, now)
	}

	t.Cleanup(copied.Kill)
	if err := copied.Start(); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "the copy to leave the network", func() bool { return strings.Contains(copied.Log(), "leaving the network") })
	cell.declare("later")
	far.awaitQueue("later")
}
