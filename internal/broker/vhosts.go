package broker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/weftmq/weft/internal/broker/queue"
)

// This file holds the coming and going of virtual hosts, and what operators set on them.

// AddVHost creates a virtual host, unless it exists.
func (b *Broker) AddVHost(name string) {
	b.lifecycle.Lock()
	defer b.lifecycle.Unlock()
	if b.VHost(name) == nil {
		b.admit(newVHost(b, name))
	}
}

// admit runs under the lifecycle lock.
func (b *Broker) admit(v *VHost) {
	b.mu.Lock()
	if b.remote != nil {
		v.attach(b.remote)
	}
	b.vhosts[v.name] = v
	b.mu.Unlock()
	for _, f := range b.vhostWatchers {
		(*f)(v, true)
	}
}

// VHost returns a virtual host, or nil.
func (b *Broker) VHost(name string) *VHost {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.vhosts[name]
}

// VHosts returns every virtual host, by name.
func (b *Broker) VHosts() []*VHost {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.SortedFunc(maps.Values(b.vhosts), func(x, y *VHost) int { return cmp.Compare(x.name, y.name) })
}

// WatchVHosts tells f of each virtual host that exists, and then of each that is
// added or deleted, in order. f may block and may call the broker, but not to add,
// delete, import or watch virtual hosts. One that is made again is a new VHost.
func (b *Broker) WatchVHosts(f func(v *VHost, added bool)) (stop func()) {
	b.lifecycle.Lock()
	defer b.lifecycle.Unlock()
	for _, v := range b.VHosts() {
		f(v, true)
	}
	b.vhostWatchers = append(b.vhostWatchers, &f)
	return func() {
		b.lifecycle.Lock()
		defer b.lifecycle.Unlock()
		b.vhostWatchers = slices.DeleteFunc(b.vhostWatchers, func(w *func(*VHost, bool)) bool { return w == &f })
	}
}

// DeleteVHost ends a virtual host's connections and drops all that it holds on
// this broker, in one commit. A missing one is no error. It is gone even after
// StoreFailed, and the store goes on trying. Clients that linger are refused everything.
func (b *Broker) DeleteVHost(name string) error {
	b.lifecycle.Lock()
	defer b.lifecycle.Unlock()
	b.mu.Lock()
	v := b.vhosts[name]
	delete(b.vhosts, name)
	b.mu.Unlock()
	if v == nil {
		return nil
	}
	v.deleted.Store(true)
	for _, c := range v.Connections() {
		c.Close(fmt.Sprintf("vhost '%s' is deleted", name))
	}
	v.empty()
	for _, f := range b.vhostWatchers {
		(*f)(v, false)
	}
	b.log.Info("virtual host deleted", "vhost", name)
	return b.sync()
}

// Deleted reports whether the virtual host has been deleted. It takes no lock.
func (v *VHost) Deleted() bool { return v.deleted.Load() }

func (v *VHost) gone() error { return refuse(NotAllowed, "vhost %s not found", v.name) }

// empty removes everything from a virtual host that is marked as deleted.
func (v *VHost) empty() {
	var ended []*work
	for _, t := range v.Prepared() {
		ended = append(ended, t.end())
	}
	v.apply(func(ch *change) {
		v.closed = true
		for _, w := range ended {
			if w.prepared != nil {
				w.prepared.erase(v, &ch.ops)
			}
		}
		for _, q := range v.queues {
			v.removeQueue(ch, q)
		}
		for _, q := range v.outboxes {
			v.removeQueue(ch, q)
		}
		for _, x := range v.exchanges {
			v.removeExchange(ch, x)
		}
		v.space.Drop(&ch.ops)
		if r := v.remote.Load(); r != nil {
			(*r).ObserveVHost(v, false)
		}
	})
	for _, w := range ended {
		new(settler).settle(w.deliveries(), queue.Untouched) // Their queues have gone, so this only frees their memory.
	}
}

// SetLimits bounds the connections and the queues from now on. What exists stays.
// A negative number is no limit, and zero allows none.
func (v *VHost) SetLimits(maxConnections, maxQueues int) {
	v.maxConnections.Store(int64(max(maxConnections, Unlimited)))
	v.maxQueues.Store(int64(max(maxQueues, Unlimited)))
}

// roomForQueue returns an error unless a queue may join so many others.
func (v *VHost) roomForQueue(name string, others int, limit int64) error {
	if limit >= 0 && int64(others) >= limit {
		return refuse(PreconditionFailed, "cannot declare queue '%s': queue limit in vhost '%s' (%d) is reached", name, v.name, limit)
	} else if others >= MaxQueues {
		return refuse(PreconditionFailed, "cannot declare %s: queue limit (%d) is reached", v.queueNamed(name), MaxQueues)
	}
	return nil
}

// SetDefaultQueueType gives its type to each later queue that names none and can
// be of that type. Anything but "quorum" means classic.
func (v *VHost) SetDefaultQueueType(name string) { v.quorumByDefault.Store(name == quorumType) }

// typed returns spec with the type that it gets if it is created.
func typed(spec QueueSpec, quorumByDefault bool) QueueSpec {
	if _, named := spec.Args[queueTypeArgument]; quorumByDefault && !named && spec.Durable && !spec.Exclusive && !spec.AutoDelete {
		args := map[string]any{queueTypeArgument: quorumType}
		maps.Copy(args, spec.Args)
		spec.Args = args
	}
	return spec
}
