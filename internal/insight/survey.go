package insight

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/federation"
	"github.com/weftmq/weft/internal/network"
)

// A survey is what every broker says of itself as a whole. All who look at the map share one.
const (
	surveyLife = time.Second
	// A broker that is frozen holds a survey up. After surveyPatience the last one serves, if it is younger than surveyShelfLife.
	surveyPatience  = 400 * time.Millisecond
	surveyShelfLife = 5 * time.Second

	maxFeeds       = 500
	maxReasonChars = 400
)

// Figures sums up a broker.
type Figures struct {
	Version        string  `json:"version"`
	Queues         int     `json:"queues"`
	Consumers      int     `json:"consumers"`
	Connections    int     `json:"connections"`
	Ready          int64   `json:"ready"`
	Unacknowledged int64   `json:"unacknowledged"`
	Outboxed       int64   `json:"outboxed"`
	InDoubt        int     `json:"in_doubt"`
	PublishRate    float64 `json:"publish_rate"`
	DeliverRate    float64 `json:"deliver_rate"`
}

// Cell is the nodes that act as one broker.
type Cell struct {
	Leader string     `json:"leader"`
	Nodes  []CellNode `json:"nodes"`
}

// CellNode is one node of a Cell.
type CellNode struct {
	Name      string `json:"name"`
	Role      string `json:"role"`
	Reachable bool   `json:"reachable"`
	Trouble   string `json:"trouble,omitempty"`
}

// brokerReport answers a survey.
type brokerReport struct {
	Figures  Figures
	Alarms   []string            `json:",omitempty"`
	Cell     *Cell               `json:",omitempty"`
	Arriving map[uint64]float64  `json:",omitempty"` // Messages a second, by connection, unless there are none.
	Lost     []network.Neighbour `json:",omitempty"`
	Bridges  []bridgeReport      `json:",omitempty"`
	// Fed has a hash for each virtual host with feeds. Any link may hear a survey, so it holds no names.
	Fed   []uint64 `json:",omitempty"`
	feeds []feed
}

type bridgeReport struct {
	network.LinkStatus
	Out, In float64
}

// feed is all of a virtual host's federation links to one upstream, or one end of a shovel.
type feed struct {
	Kind, VHost, Name string
	Site              string // Empty if it is this broker.
	Outward           bool
	Label, Reason     string
	Down              int
	Rate              float64

	exchanges, queues int
}

type brokerReading struct {
	stats  broker.Stats
	around network.Neighbourhood
}

func (s *Service) describeBroker(ctx context.Context) brokerReport {
	before, now, span := measure(ctx, &s.meter, askSurvey, func() brokerReading {
		return brokerReading{s.Broker.Stats(), s.Network.Neighbourhood()}
	})
	b := now.stats
	r := brokerReport{
		Figures: Figures{
			Version: s.Version, Queues: b.Queues, Consumers: b.Consumers, Connections: s.Connections(),
			Ready: b.Ready, Unacknowledged: b.Unacknowledged, Outboxed: b.Outboxed, InDoubt: s.Network.InDoubt(),
			PublishRate: span.rate(before.stats.Published, b.Published), DeliverRate: span.rate(before.stats.Delivered, b.Delivered),
		},
		Alarms: s.alarms(), Arriving: map[uint64]float64{}, Lost: lost(now.around), Fed: s.fed(),
	}
	for connection, received := range now.around.Received {
		if rate := span.rate(before.around.Received[connection], received); rate > 0 {
			r.Arriving[connection] = rate
		}
	}
	for _, bridge := range now.around.Bridges {
		var was network.LinkStatus
		for _, earlier := range before.around.Bridges {
			if earlier.Address == bridge.Address && (earlier.Since.Equal(bridge.Since) || !bridge.Up) {
				was = earlier
			}
		}
		r.Bridges = append(r.Bridges, bridgeReport{bridge, span.rate(was.Sent, bridge.Sent), span.rate(was.Received, bridge.Received)})
	}
	if s.Cell != nil {
		status := s.Cell()
		r.Cell = &Cell{Leader: status.Leader}
		for _, n := range status.Nodes {
			r.Cell.Nodes = append(r.Cell.Nodes, CellNode{n.Name, n.Role, n.Reachable, n.Trouble})
		}
	}
	return r
}

const memoryAlarm, diskAlarm = "memory", "disk"

func (s *Service) alarms() (raised []string) {
	memory, disk := s.Broker.Alarms()
	if memory {
		raised = append(raised, memoryAlarm)
	}
	if disk {
		raised = append(raised, diskAlarm)
	}
	return raised
}

func lost(around network.Neighbourhood) (gone []network.Neighbour) {
	for _, n := range around.Neighbours {
		if !n.LostAt.IsZero() {
			gone = append(gone, n)
		}
	}
	return gone
}

func (s *Service) fed() []uint64 {
	hashes := map[uint64]bool{}
	for _, l := range s.Federation.Links() {
		hashes[xxhash.Sum64String(l.VHost)] = true
	}
	for _, shovel := range s.Federation.Shovels() {
		hashes[xxhash.Sum64String(shovel.VHost)] = true
	}
	return slices.Collect(maps.Keys(hashes))
}

// askForFeeds asks in each virtual host's own scope, and only where there are some.
func (s *Service) askForFeeds(reports map[string]*brokerReport) {
	var brokers, vhosts []string
	fed := map[uint64]bool{}
	for id, r := range reports {
		if len(r.Fed) > 0 {
			brokers = append(brokers, id)
		}
		for _, hash := range r.Fed {
			fed[hash] = true
		}
	}
	for _, v := range s.Broker.VHosts() {
		if fed[xxhash.Sum64String(v.Name())] {
			vhosts = append(vhosts, v.Name())
		}
	}
	gatherIn(s.ctx, s, vhosts, question{Kind: askFeeds}, func(_ string, r reply[[]feed]) {
		reports[r.id].feeds = append(reports[r.id].feeds, r.body...)
	}, brokers...)
	for _, r := range reports {
		slices.SortStableFunc(r.feeds, func(a, b feed) int { return cmp.Compare(a.VHost, b.VHost) })
		r.feeds = r.feeds[:min(len(r.feeds), maxFeeds)]
	}
}

func (s *Service) feeds(vhost string) (all []feed) {
	at := map[string]int{}
	for _, l := range s.Federation.Links() {
		if l.VHost != vhost {
			continue
		}
		if _, known := at[l.Upstream]; !known {
			at[l.Upstream], all = len(all), append(all, feed{Kind: KindFederation, VHost: l.VHost, Name: l.Upstream, Site: siteOf(l.URI)})
		}
		f := &all[at[l.Upstream]]
		if f.Rate += l.Rate; l.Type == "queue" {
			f.queues++
		} else {
			f.exchanges++
		}
		if f.Label = fmt.Sprintf("upstream %s: %s %s", l.Upstream, l.Type, cmp.Or(l.Exchange, l.Queue)); f.exchanges+f.queues > 1 {
			f.Label = fmt.Sprintf("upstream %s: %s, %s", l.Upstream, plural(f.exchanges, "exchange"), plural(f.queues, "queue"))
		}
		if l.Status != federation.Running {
			f.Down, f.Reason = f.Down+1, clip(cmp.Or(l.Error, l.LastError, l.Status), maxReasonChars)
		}
	}
	for _, shovel := range s.Federation.Shovels() {
		if shovel.VHost != vhost {
			continue
		}
		f := feed{Kind: KindShovel, VHost: shovel.VHost, Name: shovel.Name, Label: "shovel " + shovel.Name, Rate: shovel.Rate}
		if shovel.State != federation.Running {
			f.Down, f.Reason = 1, clip(cmp.Or(shovel.Reason, shovel.Waiting, shovel.LastError, shovel.State), maxReasonChars)
		}
		for i, uri := range [...]string{shovel.SrcURI, shovel.DestURI} {
			if f.Site, f.Outward = siteOf(uri), i == 1; f.Site != "" {
				all = append(all, f)
			}
		}
	}
	return all[:min(len(all), maxFeeds)]
}

// siteOf returns the host and port of a URI, and so none of its secrets.
func siteOf(uri string) string {
	if parsed, err := url.Parse(uri); err == nil {
		return parsed.Host
	}
	return ""
}

type survey struct {
	at      time.Time
	reports map[string]*brokerReport // By id.
	missing []Missing
}

type surveys struct {
	mu      sync.Mutex
	last    *survey
	running chan struct{} // Closed when the survey that is under way has ended.
}

// survey returns a recent one, or an empty one if ctx ends first.
func (s *Service) survey(ctx context.Context) *survey {
	last, running := s.refreshSurvey()
	if running == nil {
		return last
	}
	var impatient <-chan time.Time
	if time.Since(last.at) < surveyShelfLife {
		impatient = time.After(surveyPatience)
	}
	select {
	case <-running:
		s.surveys.mu.Lock()
		defer s.surveys.mu.Unlock()
		return s.surveys.last
	case <-impatient:
		return last
	case <-ctx.Done():
		return new(survey)
	}
}

func (s *Service) refreshSurvey() (last *survey, running <-chan struct{}) {
	state := &s.surveys
	state.mu.Lock()
	defer state.mu.Unlock()
	last = cmp.Or(state.last, new(survey))
	if time.Since(last.at) < surveyLife || s.ctx.Err() != nil {
		return last, nil
	}
	if state.running == nil {
		state.running = make(chan struct{})
		s.running.Go(func() {
			next := &survey{at: time.Now(), reports: map[string]*brokerReport{}}
			var replies []reply[brokerReport]
			replies, next.missing = gather[brokerReport](s.ctx, s, network.Scope{}, question{Kind: askSurvey})
			for _, r := range replies {
				next.reports[r.id] = &r.body
			}
			s.askForFeeds(next.reports)
			state.mu.Lock()
			defer state.mu.Unlock()
			close(state.running)
			state.last, state.running = next, nil
		})
	}
	return last, state.running
}
