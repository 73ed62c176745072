// Package api serves RabbitMQ's management HTTP API, with its routes, JSON and
// status codes.
//
// Every route is in one table, beside the rule for who may call it. What changes
// a queue, an exchange or a binding goes through a broker client of the calling
// user, so permissions hold as they do for AMQP. A figure that Weft does not
// measure is left out.
package api

import (
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/admin/gate"
	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/catalog"
	"github.com/weftmq/weft/internal/federation"
	"github.com/weftmq/weft/internal/insight"
	"github.com/weftmq/weft/internal/message"
)

// Options is what the API reports on and acts on.
type Options struct {
	Gate       *gate.Gate
	Broker     *broker.Broker
	Catalog    *catalog.Catalog
	Federation Federation
	Insight    *insight.Service
	Node       Node
	Cell       Cell // Nil on a single broker.
	Logger     *slog.Logger

	Name, Version    string // The broker's.
	MaxMessageBytes  int
	DefaultQueueType string // Empty means classic.
	// Compose makes a message of AMQP 0-9-1 properties, by name, and a body.
	Compose func(by *auth.User, exchange, key string, properties message.Table, body []byte) (*message.Message, error)
	// Decompose returns a delivery as an AMQP 0-9-1 consumer would get it.
	Decompose func(broker.Delivery) (properties message.Table, body []byte)
}

// Federation is the broker's links and shovels.
type Federation interface {
	Links() []federation.LinkStatus
	Shovels() []federation.ShovelStatus
	RestartLink(vhost, id string) error
	RestartShovel(vhost, name string) error
}

// Node is the process around the broker.
type Node interface {
	// Ready reports whether every listener accepts.
	Ready() bool
	Listeners() []Listener
	Certificates() []Certificate
	Resources() Resources
}

// Listener is one protocol on one port.
type Listener struct {
	Protocol string // As RabbitMQ names it: amqp, amqp/ssl, http, https.
	Host     string
	Port     int
	TLS      bool
	Full     bool // It has as many connections as it may.
}

// Certificate is one that a port shows, from a connection's start or after STARTTLS.
type Certificate struct {
	Listener
	NotAfter time.Time
}

// Resources is what the process uses and may use, by RabbitMQ's names for the
// figures, such as mem_limit. Those that this system does not give are absent.
type Resources map[string]int64

// API is an http.Handler for the paths below /api/.
type API struct {
	Options
	node    string // The broker's name, or in a cell this node's, as nodeName gives it.
	started time.Time
	meter   meter
	stop    chan struct{}
	running sync.WaitGroup
}

var _ http.Handler = (*API)(nil)

// New returns an API that takes samples for its rates until it is closed.
func New(o Options) *API {
	a := &API{Options: o, node: nodeName(o.Name), started: time.Now(), stop: make(chan struct{})}
	if o.Cell != nil {
		a.node = nodeName(o.Cell.Status().Node)
	}
	pause := a.meter.take(a.readAll)
	a.running.Go(func() { a.keepSampling(pause) })
	return a
}

// Close stops the sampling.
func (a *API) Close() {
	close(a.stop)
	a.running.Wait()
}

// store answers a PUT that reads the catalog and changes it in one step.
func (a *API) store(r *request, put func(*catalog.Edit) (created bool, err error)) error {
	var created bool
	err := a.Catalog.Update(func(e *catalog.Edit) (err error) {
		created, err = put(e)
		return err
	})
	return r.stored(created, err)
}

// vhosts returns the virtual hosts whose contents belong in the answer.
func (a *API) vhosts(r *request) []*broker.VHost {
	return filtered(a.Broker.VHosts(), func(v *broker.VHost) bool { return r.lists(v.Name()) })
}

// vhost returns the path's virtual host.
func (a *API) vhost(r *request) (*broker.VHost, error) {
	if v := a.Broker.VHost(r.named("vhost")); v != nil {
		return v, nil
	}
	return nil, errNoVHost
}

// act runs f as the user, in the path's virtual host.
func (a *API) act(r *request, f func(*broker.Client) error) error {
	if _, err := a.vhost(r); err != nil {
		return err
	}
	client, err := a.Broker.Connect(r.named("vhost"), r.user)
	if err != nil {
		return err
	}
	defer client.Close()
	return f(client)
}
