package kafka

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/protocol/kafka/group"
	"github.com/weftmq/weft/internal/store"
)

// GroupProtocol sets Kafka's groups apart from those of other protocols.
const GroupProtocol = "kafka"

// MaxGroupsBytes bounds the members of all groups together, with their metadata and assignments.
const MaxGroupsBytes = 256 << 20

func groupID(name string) stream.GroupID { return stream.GroupID{Protocol: GroupProtocol, Name: name} }

// coordinator gives groups a clock and a store. It holds only those in use.
type coordinator struct {
	log      *slog.Logger
	stop     context.CancelFunc
	sweeping sync.WaitGroup
	bytes    atomic.Int64 // Of all groups.

	mu     sync.Mutex
	active map[groupKey]*activeGroup
}

type groupKey struct {
	space *stream.Space
	name  string
}

type activeGroup struct {
	groupKey

	mu       sync.Mutex
	state    *group.Group // Nil once it has left the coordinator.
	attended bool
	bytes    int // As the coordinator has counted them.
	timer    *time.Timer
	timerAt  time.Time
	saving   *saving // The latest, until it has succeeded.
}

type saving struct {
	state []byte
	done  chan struct{}
	err   error // Set before done is closed.
}

func startCoordinator(opts *Options) *coordinator {
	ctx, stop := context.WithCancel(context.Background())
	co := &coordinator{log: opts.Logger, stop: stop, active: map[groupKey]*activeGroup{}}
	if v := opts.Broker.VHost(opts.VHost); v != nil {
		for _, id := range v.Space().GroupIDs() {
			if id.Protocol == GroupProtocol {
				co.with(v.Space(), id.Name, func(*group.Group, time.Time) {}) // Their members' sessions begin.
			}
		}
	}
	if opts.OffsetRetention > 0 {
		co.sweeping.Go(func() { co.sweep(ctx, opts) })
	}
	return co
}

// sweep deletes the groups that have been idle for too long.
func (co *coordinator) sweep(ctx context.Context, opts *Options) {
	const longestPeriod = 10 * time.Minute
	ticker := time.NewTicker(min(opts.OffsetRetention, longestPeriod))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if v := opts.Broker.VHost(opts.VHost); v != nil {
			for _, id := range v.Space().IdleGroups(GroupProtocol, time.Now().Add(-opts.OffsetRetention).UnixMilli()) {
				if ctx.Err() == nil && v.Space().Delete(id) == nil {
					co.log.Info("an idle group's offsets have expired", "vhost", v.Name(), "group", id.Name)
				}
			}
		}
	}
}

func (co *coordinator) close() {
	co.stop()
	co.sweeping.Wait()
	co.mu.Lock()
	all := slices.Collect(maps.Values(co.active))
	co.mu.Unlock()
	for _, g := range all {
		g.mu.Lock()
		co.retire(g)
		g.mu.Unlock()
	}
}

// roomFor lets a member that is there go on at the limit, unless it brings much.
func (co *coordinator) roomFor(isNew bool, bytes int) error {
	if (isNew || bytes > group.MemberBytes) && co.bytes.Load()+int64(bytes) > MaxGroupsBytes {
		return kerr.GroupMaxSizeReached
	}
	return nil
}

// with runs f on a group, under its lock. The saving that it returns, which may be nil, is of the group as f left it.
func (co *coordinator) with(space *stream.Space, name string, f func(*group.Group, time.Time)) *saving {
	for {
		g := co.activate(groupKey{space, name})
		if s, ran := co.run(g, f); ran {
			return s
		}
	}
}

func (co *coordinator) activate(key groupKey) *activeGroup {
	co.mu.Lock()
	defer co.mu.Unlock()
	g := co.active[key]
	if g == nil {
		stored, _ := key.space.State(groupID(key.name))
		state, err := group.Restore(stored, time.Now())
		if err != nil {
			co.log.Error("a group's members must join again", "group", key.name, "error", err)
		}
		g = &activeGroup{groupKey: key, state: state}
		co.active[key] = g
	}
	return g
}

func (co *coordinator) run(g *activeGroup, f func(*group.Group, time.Time)) (_ *saving, ran bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.state == nil {
		return nil, false
	}
	f(g.state, time.Now())
	co.bytes.Add(int64(g.state.Bytes() - g.bytes))
	g.bytes = g.state.Bytes()
	co.save(g)
	if attended := !g.state.Idle(); attended != g.attended {
		var members func() stream.Membership
		if g.attended = attended; attended {
			members = g.membership
		}
		_ = g.space.Attend(groupID(g.name), members) // A join has asked whether there is room.
	}
	if at := g.state.Wake(); !g.attended && g.saving == nil {
		co.retire(g)
	} else if !at.Equal(g.timerAt) {
		co.tickAt(g, at)
	}
	return g.saving, true
}

// save also tries again what has failed.
func (co *coordinator) save(g *activeGroup) {
	state, changed := g.state.Unsaved()
	if s := g.saving; s != nil && !changed {
		select {
		case <-s.done:
			g.saving, state, changed = nil, s.state, s.err != nil && !g.state.Idle()
		default:
		}
	}
	if !changed {
		return
	}
	s := &saving{state: state, done: make(chan struct{})}
	w := g.space.Logs().Begin(new(store.Batch))
	g.saving, s.err = s, w.SaveState(g.space, groupID(g.name), state)
	idle := g.state.Idle()
	w.Commit(func(err error) {
		if s.err == nil {
			s.err = err
		}
		if close(s.done); idle { // Until now the stored state still had members.
			go co.run(g, func(*group.Group, time.Time) {})
		}
	})
}

func (s *saving) wait() error {
	if s == nil {
		return nil
	}
	<-s.done
	return s.err
}

func (co *coordinator) tickAt(g *activeGroup, at time.Time) {
	if g.timerAt = at; g.timer != nil {
		g.timer.Stop()
	}
	if !at.IsZero() {
		g.timer = time.AfterFunc(time.Until(at), func() {
			co.run(g, func(state *group.Group, now time.Time) {
				g.timerAt = time.Time{}
				state.Tick(now)
			})
		})
	}
}

func (co *coordinator) retire(g *activeGroup) {
	co.tickAt(g, time.Time{})
	co.mu.Lock()
	defer co.mu.Unlock()
	if g.state = nil; co.active[g.groupKey] == g {
		delete(co.active, g.groupKey)
	}
}

func (g *activeGroup) membership() stream.Membership {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.state == nil {
		return stream.Membership{State: string(group.Empty)}
	}
	m := stream.Membership{State: string(g.state.State)}
	for _, member := range g.state.Members() {
		m.Members = append(m.Members, stream.Member{ID: member.ID, ClientID: member.ClientID, Host: member.Host})
	}
	return m
}
