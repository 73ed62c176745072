package federation

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/catalog"
	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/federation/ledger"
	"github.com/weftmq/weft/internal/federation/params"
	"github.com/weftmq/weft/internal/federation/site"
	"github.com/weftmq/weft/internal/protocol/amqp091"
)

// Options configures a Federation.
type Options struct {
	Broker          *broker.Broker
	Catalog         *catalog.Catalog
	Logger          *slog.Logger
	Node            string // What the HTTP API calls this broker.
	Version         string
	MaxMessageBytes int // Zero means the AMQP server's default.
	// Dial opens the connections to other sites. Nil means TCP.
	Dial func(ctx context.Context, address string) (net.Conn, error)
}

// Federation runs a broker's links and shovels. It is safe for concurrent use.
type Federation struct {
	opts              Options
	pool              *site.Pool
	ctx               context.Context
	stop              context.CancelCauseFunc
	unwatch           []func()
	changes           chans.Signal
	running           sync.WaitGroup
	warnings, notices *rate.Limiter // A thousand links must not flood the log.

	mu        sync.Mutex
	state     *catalog.State // As last read.
	upstreams map[string]*upstreams
	hosts     map[string]*host
	shovels   map[shovelKey]*shovel
	latest    map[ledger.ID]*worker
	claimed   map[claim]int
	cleanups  map[claim][]chan struct{}
}

// Components returns the catalog's checks of the parameters that federation reads.
func Components() catalog.Components {
	checks := catalog.Components{}
	for _, component := range params.Components {
		checks[component] = check
	}
	return checks
}

func check(p catalog.Parameter, by *auth.User) error {
	uris, err := params.Peers(p.Component, p.VHost, p.Value)
	if err != nil || by == nil {
		return err
	}
	for _, uri := range uris {
		if _, allowed := by.Access(uri.VHost); uri.Local() && !allowed {
			return fmt.Errorf("user %q may not connect to vhost %q", by.Name(), uri.VHost)
		}
	}
	return nil
}

// Start runs what the catalog defines, and follows its changes. It waits for no other site.
func Start(opts Options) *Federation {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	f := &Federation{
		opts: opts, changes: chans.NewSignal(), warnings: rate.NewLimiter(1, 50), notices: rate.NewLimiter(1, 50),
		hosts: map[string]*host{}, shovels: map[shovelKey]*shovel{},
		latest: map[ledger.ID]*worker{}, claimed: map[claim]int{}, cleanups: map[claim][]chan struct{}{},
		pool: site.NewPool(site.Options{
			Broker: opts.Broker, Users: opts.Catalog.Registry(), ClusterName: opts.Catalog.ClusterName, Version: opts.Version,
			MaxMessageBytes: cmp.Or(opts.MaxMessageBytes, amqp091.DefaultMaxMessageBytes), Dial: opts.Dial,
		}),
	}
	f.ctx, f.stop = context.WithCancelCause(context.Background())
	f.unwatch = []func(){opts.Catalog.Watch(f.changes.Raise), opts.Broker.WatchVHosts(func(*broker.VHost, bool) { f.changes.Raise() })}
	f.lockCurrent()
	if err := ledger.Sweep(opts.Broker.Store(), func(id ledger.ID) bool { return f.latest[id] != nil }); err != nil {
		opts.Logger.Warn("cannot read the links' positions", "reason", err.Error())
	}
	f.mu.Unlock()
	f.running.Go(func() {
		for f.ctx.Err() == nil {
			select {
			case <-f.changes:
				f.lockCurrent()
				f.mu.Unlock()
			case <-f.ctx.Done():
			}
		}
	})
	return f
}

// Close stops every link and shovel, and leaves what they have upstream.
func (f *Federation) Close() {
	for _, unwatch := range f.unwatch {
		unwatch()
	}
	f.mu.Lock()
	f.stop(errStopping)
	for _, h := range f.hosts {
		h.unwatch()
	}
	f.mu.Unlock()
	impatient := time.AfterFunc(site.CloseTimeout, f.pool.Close)
	f.running.Wait()
	impatient.Stop()
	f.pool.Close()
}

// lockCurrent takes the lock and catches up, so that whoever has just made a change sees its effect.
func (f *Federation) lockCurrent() {
	f.mu.Lock()
	if f.ctx.Err() != nil {
		return
	}
	if state := f.opts.Catalog.State(); state != f.state {
		f.state = state
		f.readParameters()
	}
	for name, h := range f.hosts {
		if f.upstreams[name] == nil || f.opts.Broker.VHost(name) != h.vhost {
			h.close()
			delete(f.hosts, name)
		}
	}
	for name, u := range f.upstreams {
		if v := f.opts.Broker.VHost(name); v != nil && f.hosts[name] == nil {
			f.hosts[name] = f.watch(v)
		}
		if h := f.hosts[name]; h != nil {
			h.setUpstreams(u)
			h.update()
		}
	}
}

func (f *Federation) readParameters() {
	f.upstreams = map[string]*upstreams{}
	shovels := map[shovelKey]bool{}
	for _, p := range f.state.Parameters() {
		var err error
		switch p.Component {
		case params.UpstreamComponent, params.UpstreamSetComponent:
			err = f.readUpstream(p)
		case params.ShovelComponent:
			shovels[shovelKey{p.VHost, p.Name}] = true
			err = f.readShovel(p)
		}
		if err != nil && f.warnings.Allow() { // The catalog checked it, but perhaps in another version.
			f.opts.Logger.Warn("parameter is ignored", "vhost", p.VHost, "component", p.Component, "name", p.Name, "reason", err.Error())
		}
	}
	for key, s := range f.shovels {
		if !shovels[key] {
			s.stop(errRemoved)
			delete(f.shovels, key)
		}
	}
}

func (f *Federation) readUpstream(p catalog.Parameter) (err error) {
	u := f.upstreams[p.VHost]
	if u == nil {
		u = &upstreams{cluster: f.opts.Catalog.ClusterName(), byName: map[string]params.Upstream{}, sets: map[string][]params.Member{}}
		f.upstreams[p.VHost] = u
	}
	if p.Component == params.UpstreamSetComponent {
		u.sets[p.Name], err = params.ParseSet(p.VHost, p.Value)
		return err
	}
	upstream, err := params.ParseUpstream(p.VHost, p.Name, p.Value)
	if err == nil {
		u.byName[p.Name] = upstream
	}
	return err
}

func (f *Federation) readShovel(p catalog.Parameter) error {
	key := shovelKey{p.VHost, p.Name}
	if old := f.shovels[key]; old != nil {
		if bytes.Equal(old.value, p.Value) && !old.finished.Load() {
			return nil
		}
		old.stop(errRemoved)
		delete(f.shovels, key)
	}
	spec, err := params.ParseShovel(p.Value)
	if err != nil {
		return err
	}
	s := &shovel{shovelKey: key, Shovel: spec, value: p.Value}
	s.worker = f.newWorker(idOf(params.ShovelComponent, p.VHost, p.Name), spec.Source.URIs, spec.Destination.URIs, "vhost", p.VHost, "shovel", p.Name)
	f.shovels[key] = s
	f.start(s.worker, s, nil, func() {})
	return nil
}

func (f *Federation) links() (links []*link) {
	f.lockCurrent()
	defer f.mu.Unlock()
	for _, h := range f.hosts {
		for _, ofResource := range h.links {
			links = append(links, ofResource...)
		}
	}
	return links
}

// Links returns the status of every link, by virtual host, type, name and upstream.
func (f *Federation) Links() []LinkStatus {
	links := f.links()
	slices.SortFunc(links, func(a, b *link) int {
		return slices.Compare([]string{a.vhost, a.kind, a.name, a.upstream, a.upstreamName}, []string{b.vhost, b.kind, b.name, b.upstream, b.upstreamName})
	})
	statuses := make([]LinkStatus, len(links))
	for i, l := range links {
		statuses[i] = l.status()
	}
	return statuses
}

// RestartLink has a link connect again at once. Its backlog stays.
func (f *Federation) RestartLink(vhost, id string) error {
	for _, l := range f.links() {
		if l.vhost == vhost && l.shortID() == id {
			l.again()
			return nil
		}
	}
	return ErrNotFound
}

// Shovels returns the status of every shovel, by virtual host and name.
func (f *Federation) Shovels() []ShovelStatus {
	f.lockCurrent()
	defer f.mu.Unlock()
	statuses := make([]ShovelStatus, 0, len(f.shovels))
	for _, s := range f.shovels {
		statuses = append(statuses, s.status())
	}
	slices.SortFunc(statuses, func(a, b ShovelStatus) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name)) })
	return statuses
}

// RestartShovel has a shovel connect again at once.
func (f *Federation) RestartShovel(vhost, name string) error {
	f.lockCurrent()
	defer f.mu.Unlock()
	s := f.shovels[shovelKey{vhost, name}]
	if s == nil {
		return ErrNotFound
	}
	s.again()
	return nil
}
