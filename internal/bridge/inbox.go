package bridge

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
)

// maxUnsentBytes bounds the deliveries that wait to be written to the connection.
const maxUnsentBytes = 1 << 20

// inbox takes what the broker reports from under its own locks, for the session
// to act on later. It is the session's broker.Handler.
type inbox struct {
	wake        chans.Signal
	unsentBytes atomic.Int64
	starved     atomic.Bool // A consumer was told Full, and must be woken.

	carriesOut, carriesIn atomic.Bool // This bridge has been elected for the peer's topics.

	mu sync.Mutex
	news
}

type news struct {
	deliveries []delivery
	confirms   []confirm
	cancelled  []*route
	changes    map[message.Address]presence
}

// route is the Data of a consumer. It has no address if that is each message's own.
type route struct {
	address      message.Address
	subscription *destination.Subscription
	selector     string
}

type delivery struct {
	broker.Delivery
	route *route
	at    time.Time // Set only if it has a reply address.
}

type confirm struct {
	upTo     uint64
	accepted bool
}

// presence is a destination's state in the Weft network.
type presence struct {
	exists bool
	destination.Demand
}

func (in *inbox) take() news {
	in.mu.Lock()
	defer in.mu.Unlock()
	n := in.news
	in.news = news{}
	return n
}

func (in *inbox) Full() bool {
	if in.unsentBytes.Load() < maxUnsentBytes {
		return false
	}
	in.starved.Store(true)
	return in.unsentBytes.Load() >= maxUnsentBytes // The session may have sent all before the flag was up.
}

func (in *inbox) Deliver(c *broker.Consumer, d broker.Delivery) {
	item := delivery{Delivery: d, route: c.Data.(*route)}
	if d.Message.Replies {
		item.at = time.Now()
	}
	in.unsentBytes.Add(int64(d.Message.Size()))
	in.mu.Lock()
	defer in.mu.Unlock()
	in.deliveries = append(in.deliveries, item)
}

func (in *inbox) Confirm(number uint64, _, accepted bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.confirms = append(in.confirms, confirm{number, accepted})
}

// Return is never called, as nothing is published as mandatory.
func (in *inbox) Return(*message.Message) {}

func (in *inbox) Cancelled(c *broker.Consumer) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.cancelled = append(in.cancelled, c.Data.(*route))
}

func (in *inbox) Flush() {
	in.wake.Raise()
}

// observe keeps only each destination's latest state, so churn costs no memory.
func (in *inbox) observe(e destination.Event) {
	in.mu.Lock()
	if in.changes == nil {
		in.changes = map[message.Address]presence{}
	}
	in.changes[e.Address] = presence{e.Kind != destination.Removed, e.Demand}
	in.mu.Unlock()
	in.Flush()
}

func (in *inbox) elects(flag *atomic.Bool) func(bool) {
	return func(active bool) {
		flag.Store(active)
		in.Flush()
	}
}
