package bridge

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

const (
	upkeepInterval = 5 * time.Second
	// idleRounds gives a bridge time to come back, and a broker that has just
	// started time to hear of another's, before a peer's subscribers are taken to be gone.
	idleRounds = 3
	// weftIDPrefix and the network's id for a broker make its OpenWire id.
	weftIDPrefix = "weft-"
	membersLife  = time.Second
)

// members remembers for a moment which brokers the network reaches.
type members struct {
	mu      sync.Mutex
	brokers []network.BrokerStatus
	asked   time.Time
}

func (b *Bridge) reaches(is func(network.BrokerStatus) bool) bool {
	m := &b.members
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.asked) > membersLife {
		m.brokers, m.asked = b.opts.Network.Status().Brokers, time.Now()
	}
	return slices.ContainsFunc(m.brokers, func(other network.BrokerStatus) bool { return other.Reachable && is(other) })
}

// inNetwork reports whether id is this broker's, or that of a Weft which links reach.
func (b *Bridge) inNetwork(id wire.BrokerID) bool {
	rest, weft := strings.CutPrefix(id.Value, weftIDPrefix)
	return weft && b.reaches(func(other network.BrokerStatus) bool { return other.ID == rest })
}

func (b *Bridge) tend(topicQueue string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.idle[topicQueue] = 0
}

// tendQueues keeps the queue of a peer that has gone from collecting for ever.
func (b *Bridge) tendQueues() {
	if v := b.opts.Broker.VHost(destination.DefaultVHost); v != nil {
		for _, q := range v.Queues() {
			if _, ok := peerOfTopicQueue(q.Spec().Name); ok {
				b.tend(q.Spec().Name)
			}
		}
	}
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-b.ctx.Done():
			return
		case <-ticker.C:
		}
		b.mu.Lock()
		names := slices.Collect(maps.Keys(b.idle))
		b.mu.Unlock()
		for _, name := range names {
			if err := b.tendQueue(name); err != nil {
				b.opts.Logger.Warn("cannot tidy a bridge's queue", "queue", name, "error", err)
			}
		}
	}
}

// own acts for the broker in the virtual host as it is now. Only calls that keep
// no state in the client are made, so it needs no closing.
func (b *Bridge) own() (*broker.Client, error) {
	return b.opts.Broker.ConnectInternal(destination.DefaultVHost)
}

func (b *Bridge) tendQueue(name string) error {
	own, err := b.own()
	if err != nil { // The queue has gone with its virtual host.
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.idle, name)
		return nil
	}
	state, _ := own.Lookup(name)
	b.mu.Lock()
	if b.idle[name]++; state.Consumers > 0 {
		b.idle[name] = 0
	}
	rounds := b.idle[name]
	if !state.Local && rounds > idleRounds {
		delete(b.idle, name)
	}
	b.mu.Unlock()
	if rounds < idleRounds || !state.Local {
		return nil
	}
	peer, _ := peerOfTopicQueue(name)
	if b.reaches(func(other network.BrokerStatus) bool { return other.Name == peer && other.Hops > 0 }) {
		b.opts.Logger.Info("Weft has taken an ActiveMQ broker's place, so nothing more is kept for its subscribers", "peer", peer)
		return own.DeleteSubscription(name, true)
	}
	return b.unbind(name, func(binding broker.Binding) bool { return binding.Args[subscriptionArgument] == nil })
}

// unbind removes a queue's unwanted bindings, from every broker.
func (b *Bridge) unbind(queue string, unwanted func(broker.Binding) bool) error {
	own, err := b.own()
	if err != nil {
		return err
	}
	state, _ := own.Lookup(queue)
	for _, binding := range state.Bindings {
		if unwanted(binding) {
			if err := own.Unbind(binding); err != nil {
				return err
			}
		}
	}
	return nil
}
