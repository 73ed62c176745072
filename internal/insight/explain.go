package insight

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/network"
)

// The causes. Scripts may rely on these names, and must expect more.
const (
	NoConsumer        = "no_consumer"
	NoSelectorMatches = "no_selector_matches"
	PrefetchFull      = "prefetch_full"
	NoCredit          = "no_credit"
	NotReading        = "not_reading"
	Unacknowledged    = "unacknowledged"
	LinkDown          = "link_down"
	PathExcluded      = "path_excluded"
	LinkRefuses       = "link_refuses"
	InDoubt           = "in_doubt"
	Balancing         = "balancing"
	QueueFull         = "queue_full"
	Delayed           = "delayed"
	MemoryAlarm       = "memory_alarm"
	DiskAlarm         = "disk_alarm"
	NoMajority        = "no_majority"
	GroupLag          = "group_lag"
	Backlog           = "backlog"
)

// maxCauses bounds those of one kind.
const maxCauses = 5

// Explanation is where a queue's messages are, and why they wait.
type Explanation struct {
	Queue
	Summary string  `json:"summary"`
	Causes  []Cause `json:"causes"`
}

// Cause is one thing that holds messages up.
type Cause struct {
	Cause  string    `json:"cause"`
	Broker string    `json:"broker,omitempty"`
	Text   string    `json:"text"`
	Advice string    `json:"advice,omitempty"`
	Since  time.Time `json:"since,omitzero"`
}

// inquest works out an Explanation from findings. It asks nothing more.
type inquest struct {
	*findings
	*atlas
	now    time.Time
	byID   map[string]*partReport
	causes []Cause
	blamed map[string]bool // Links, by key.
}

// Explain asks every broker about a queue.
func (s *Service) Explain(ctx context.Context, vhost, name string) (Explanation, error) {
	f, err := s.find(ctx, vhost, name, question{Explain: true})
	if err != nil {
		return Explanation{}, err
	}
	in := &inquest{findings: f, atlas: newAtlas(s.Network.Graph()), now: time.Now(), byID: map[string]*partReport{}, causes: []Cause{}, blamed: map[string]bool{}}
	for i := range f.reports {
		r := &f.reports[i]
		in.byID[r.id] = &r.body
		in.hear(r.id, r.body.Lost)
	}
	in.noConsumer()
	for _, check := range [...]func(string, *partReport){in.selectors, in.stalls, in.barriers, in.lanes, in.balancing, in.limits, in.delays, in.lags} {
		for _, r := range f.reports {
			if r.body.Part != nil {
				check(r.broker, &r.body)
			}
		}
	}
	in.absentParts()
	in.alarms()
	if !slices.ContainsFunc(in.causes, func(c Cause) bool { return c.Cause != PrefetchFull }) { // A slow worker fills its prefetch too.
		in.slowness()
	}
	return Explanation{f.Queue, in.summary(), in.causes}, nil
}

func (in *inquest) add(c Cause) {
	n := 0
	for _, earlier := range in.causes {
		if earlier.Cause == c.Cause {
			n++
		}
	}
	if n < maxCauses {
		in.causes = append(in.causes, c)
	}
}

// where lists the brokers on which count is not zero.
func (in *inquest) where(count func(Counts) int) (brokers []string) {
	for _, p := range in.Parts {
		if count(p.Counts) > 0 {
			brokers = append(brokers, p.Broker)
		}
	}
	return brokers
}

func (in *inquest) summary() string {
	var sentences []string
	for _, state := range []struct {
		count        func(Counts) int
		one, several string
	}{
		{Counts.waiting, "waits", "wait"},
		{func(c Counts) int { return c.Unacknowledged }, "is with a consumer", "are with consumers"},
		{func(c Counts) int { return c.Delayed }, "is delayed", "are delayed"},
	} {
		if n := state.count(in.Totals.Counts); n > 0 {
			sentences = append(sentences, fmt.Sprintf("%s on %s.", messages(n, state.one, state.several), some(in.where(state.count))))
		}
	}
	stuck := sentences != nil
	for _, p := range in.Parts {
		if p.Stream != nil {
			sentences = append(sentences, fmt.Sprintf("On %s it is a stream, which keeps %s.", p.Broker, plural(int(p.Stream.Records), "record")))
		}
	}
	switch {
	case sentences == nil && len(in.Missing) > 0:
		return "No message waits on the brokers that answered."
	case sentences == nil:
		return "No message waits."
	case stuck && len(in.causes) == 0:
		sentences = append(sentences, "Nothing is known to hold them up.")
	}
	return strings.Join(sentences, " ")
}

func (in *inquest) noConsumer() {
	unasked := slices.ContainsFunc(in.holders, func(h network.Holder) bool { return h.Consumers > 0 && in.byID[h.To] == nil })
	if in.Totals.Ready == 0 || in.Totals.Consumers > 0 || unasked {
		return
	}
	c := Cause{Cause: NoConsumer, Text: "The queue has no consumer on any broker.", Advice: "Start a consumer, on any broker. Check that yours uses this name and this virtual host."}
	if slices.ContainsFunc(in.Brokers, func(b network.Vertex) bool { return !b.Reachable }) {
		c.Text = "The queue has no consumer on any broker that can be reached."
	}
	in.add(c)
}

func (in *inquest) selectors(broker string, r *partReport) {
	s := r.Sample
	if s.Unselected == 0 {
		return
	}
	which := plural(s.Unselected, "message")
	if s.Size < r.Part.Ready {
		which = fmt.Sprintf("%d of the first %d messages", s.Unselected, s.Size)
	}
	in.add(Cause{
		Cause: NoSelectorMatches, Broker: broker,
		Text:   fmt.Sprintf("No consumer's selector matches %s on %s. The selectors include: %s.", which, broker, strings.Join(s.Selectors, "; ")),
		Advice: "Browse the queue, and compare the messages' headers and their types with the selectors.",
	})
}

func (in *inquest) stalls(broker string, r *partReport) {
	for _, c := range r.Part.Consumers {
		cause, who := Cause{Cause: c.Stall, Broker: broker, Since: c.StalledSince}, c.describe()+" on "+broker
		var age string
		if !c.StalledSince.IsZero() {
			age = " for " + lasting(in.now.Sub(c.StalledSince))
		}
		switch {
		case c.Stall == PrefetchFull && in.Totals.waiting() > 0:
			cause.Text = fmt.Sprintf("%s has filled its prefetch of %d, and has acknowledged nothing%s.", who, c.Prefetch, age)
			cause.Advice = "If its work takes that long, add consumers. If it is stuck, closing its connection returns its messages to the queue."
		case c.Stall == NoCredit && in.Totals.waiting() > 0:
			cause.Text = fmt.Sprintf("%s gets a message only when it asks, and has asked for none%s.", who, age)
			cause.Advice = "See why that client has stopped receiving or granting credit."
		case c.Stall == NotReading && in.Totals.waiting() > 0:
			cause.Text = who + " is not reading from its connection."
			cause.Advice = "See whether that client, or the network to it, has stopped."
		default:
			continue
		}
		in.add(cause)
	}
}

func (c *Consumer) describe() string {
	if c.Connection == "" {
		return fmt.Sprintf("The broker's own consumer %q", c.Tag)
	}
	peer, _, _ := strings.Cut(c.Connection, " -> ")
	if c.Client != "" {
		return fmt.Sprintf("Client %q (user %s at %s, %s)", c.Client, c.User, peer, c.Protocol)
	}
	return fmt.Sprintf("The client at %s (user %s, %s)", peer, c.User, c.Protocol)
}

// served reports whether a consumer that works is within reach of a part's messages.
func (in *inquest) served(r *partReport) bool {
	return r.Working > 0 || slices.ContainsFunc(r.Reach.Holders, func(h network.Holder) bool {
		other := in.byID[h.To]
		return h.Open && h.Consumers > 0 && (other == nil || other.Working > 0)
	})
}

func (in *inquest) balancing(broker string, r *partReport) {
	delay := r.Reach.Redistribution
	if r.Part.Ready == 0 || r.Working > 0 || delay == 0 || !in.served(r) {
		return
	}
	c := Cause{
		Cause: Balancing, Broker: broker,
		Text:   fmt.Sprintf("There are consumers on other brokers, but the balancing rules of %s never redistribute this queue's messages.", broker),
		Advice: "Start a consumer there, or change its [[balance]] mode or its [[redistribution]] delay.",
	}
	if delay > 0 {
		c.Text = fmt.Sprintf("There are consumers on other brokers, but %s redistributes this queue's messages only after %v.", broker, delay)
	}
	in.add(c)
}

func (in *inquest) limits(broker string, r *partReport) {
	if r.Full {
		in.add(Cause{
			Cause: QueueFull, Broker: broker, Text: fmt.Sprintf("The part on %s is at its length limit, and takes no more from publishers or outboxes.", broker),
			Advice: "Consume from it, or raise the limit.",
		})
	}
}

func (in *inquest) delays(broker string, r *partReport) {
	p := r.Part
	if p.Delayed == 0 {
		return
	}
	text := fmt.Sprintf("%s not yet due on %s, because of a delivery time or a redelivery delay.", messages(p.Delayed, "is", "are"), broker)
	if !p.NextDue.IsZero() {
		text += fmt.Sprintf(" The next is due in %s, at %s.", lasting(p.NextDue.Sub(in.now)), p.NextDue.Format(time.RFC3339))
	}
	in.add(Cause{Cause: Delayed, Broker: broker, Text: text})
}

// alarms tells of the brokers that have a share in the queue, and of the one that was asked.
func (in *inquest) alarms() {
	for _, r := range in.reports {
		if r.body.Part == nil && r.id != in.Self {
			continue
		}
		const effect = "Its producers wait, and it takes from other brokers only what its consumers have room for."
		if slices.Contains(r.body.Alarms, memoryAlarm) {
			in.add(Cause{
				Cause: MemoryAlarm, Broker: r.broker, Text: r.broker + " is short of memory. " + effect,
				Advice: "Have its consumers acknowledge what they hold, or raise its memory limit.",
			})
		}
		if slices.Contains(r.body.Alarms, diskAlarm) {
			in.add(Cause{Cause: DiskAlarm, Broker: r.broker, Text: r.broker + " is short of disk space. " + effect, Advice: "Free space on its disk, or drain its queues."})
		}
	}
}

// slowness is all that is left to say of messages that nothing blocks.
func (in *inquest) slowness() {
	var published, delivered, acknowledged float64
	old, explained := false, len(in.causes) > 0
	for _, p := range in.Parts {
		published, delivered, acknowledged = published+p.PublishRate, delivered+p.DeliverRate, acknowledged+p.AckRate
		old = old || !p.Oldest.IsZero() && in.now.Sub(p.Oldest) >= stallTime
	}
	if old && delivered > 0 {
		in.add(Cause{
			Cause: Backlog, Text: fmt.Sprintf("Messages move, but there is a backlog: consumers take %.1f a second, and producers add %.1f.", delivered, published),
			Advice: "Add consumers on any broker, or raise their prefetch.",
		})
	}
	for _, p := range in.Parts {
		for _, c := range p.Consumers {
			if !explained && c.Unacknowledged > 0 && delivered+acknowledged == 0 {
				in.add(Cause{
					Cause: Unacknowledged, Broker: p.Broker,
					Text: fmt.Sprintf("%s on %s holds %s that it has yet to acknowledge.", c.describe(), p.Broker, plural(c.Unacknowledged, "message")),
				})
			}
		}
	}
}
