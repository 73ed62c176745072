package transfer

import (
	"cmp"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network/routing"
)

// Peer is a broker's identity.
type Peer = routing.BrokerID

// Route is a path to a peer, in any encoding. Frames on one route arrive in
// order and without loss until one of its links dies, which is for good.
type Route string

// LaneID is drawn at random when a source makes a lane.
type LaneID uint64

// SourceID names a local queue that lanes drain. It is stable across restarts,
// and differs between a deleted queue and a later one of the same name.
type SourceID uint64

// Way says how a lane's messages enter the target.
type Way uint8

// The ways are sent between brokers and stored on disk.
const (
	Push Way = iota + 1 // From an outbox, into the queue for the first time.
	Pull                // From one part of a queue to a part with consumers.
	Home                // From an outbox, through an exchange, to exclusive queues.
	Deal                // From one part to another whose turn it is, with or without consumers.
	Give                // From a broker that is leaving, delayed messages too.
)

// Destination is what a lane leads to on its target.
type Destination struct {
	Way   Way
	VHost string
	Name  string // The queue; for Home, the exchange.

	// Topic is set for a durable subscription's queue, and may be for the exchange
	// of topics. It is a pattern for the lane's topics, or the leader of their class.
	Topic string
	// Temporary is set if a lane to a Home is only for temporary destinations.
	Temporary bool
}

// Subject returns what link filters see of a destination.
func (d Destination) Subject() routing.Subject {
	switch {
	case d.Way != Home && d.Topic != "":
		return routing.Subject{Kind: routing.Topics, Name: d.Topic}
	case d.Way != Home:
		return routing.Subject{Kind: routing.Queue, Name: d.Name}
	case d.Name == "" || d.Temporary: // Replies.
		return routing.Subject{Kind: routing.Exempt}
	case d.Name == message.TopicExchange:
		return routing.Subject{Kind: routing.Topics, Name: cmp.Or(d.Topic, routing.AllTopics)}
	}
	return routing.Subject{Kind: routing.Exchange, Name: d.Name}
}

// Message is a message that the source holds.
type Message interface {
	Size() int
	AppendTo(dst []byte) []byte
	ReplyTo() string
	Group() string
}

// Entry is a message in a lane, on the source.
type Entry struct {
	Message     Message
	Number      uint64
	Place       uint64 // Where the hold stored it; grows with Number. Zero if not stored.
	Deliveries  uint32
	Redelivered bool
	Stored      bool
}

// Parcel is a message as it reaches the target.
type Parcel struct {
	Encoded     []byte // What Message.AppendTo wrote.
	Deliveries  uint32
	Redelivered bool
}

// Lane is what a source stores about a lane.
type Lane struct {
	ID          LaneID
	Source      SourceID
	Target      Peer
	Destination Destination
}

// Origin names a lane on its target.
type Origin struct {
	Peer Peer
	Lane LaneID
}

// News is a version of a broker's records.
type News struct {
	Peer    Peer
	Version uint64
}

// Credit is how much an outlet may take, in totals since it was opened.
type Credit struct {
	Limit      uint64
	Room       uint64 // The part of Limit that consumers could take at once.
	LimitBytes uint64
	Weight     int // The consumers that the lane stands for.
	Priority   int
	Wants      []Want // Empty if they take everything.
}

// Want is the consumers of a queue that have one selector, or none if it is empty.
type Want struct {
	Selector string
	Count    int
	Open     bool // They may be sent messages now.
}

// Room describes a local queue that lanes lead to.
type Room struct {
	Consumers int
	Priority  int
	Free      int    // What its consumers could take now.
	Ready     int    // What waits in it.
	Space     int    // What fits below its length limit.
	Limited   bool   // Publishers are refused at the limit.
	Delivered uint64 // To its consumers, ever.
	Wants     []Want // In order of selector. Empty if no consumer has one.
}

// Paths is the network, as the engine sees it.
type Paths interface {
	// Route returns the best permitted route for a lane.
	Route(to Peer, d Destination) (Route, bool)
	// RouteBack returns any route, for frames that carry no messages.
	RouteBack(to Peer) (Route, bool)
	// Alive reports whether every link of a route is up.
	Alive(Route) bool
	// Send copies a frame onto a route. Each hop checks d unless it is zero.
	Send(r Route, d Destination, frame []byte)
	// NewsOf says what a broker must have heard in order to know a queue.
	NewsOf(vhost, queue string) (News, bool)
	// Heard reports whether this broker has the news.
	Heard(News) bool
}

// Broker is the local broker and its disk. Every done function given to it, or
// to a Hold or an Inlet, must run later on the engine's goroutine, and those of
// one Hold or Inlet must run in order.
type Broker interface {
	// NewHold makes the hold of a new lane, without touching the disk.
	NewHold(Lane) Hold
	// NewInlet makes the receiving end of a lane, without touching the disk.
	NewInlet(Origin) Inlet
	// HasConsumers reports whether a source has someone local to deliver to.
	HasConsumers(SourceID) bool
	// Room describes a destination, or reports that it does not exist.
	Room(Destination) (Room, bool)
	// WatchRoom asks for one call of Engine.RoomChanged at the next change.
	WatchRoom(Destination)
	// Short reports that memory or disk is running out.
	Short() bool
}

// Hold is a lane's end at its source: an outlet from the queue, and a place on
// disk for the messages that have left the queue and are not yet acknowledged.
type Hold interface {
	// Grant opens the outlet if it is shut, and sets its credit. Engine.Filled
	// must be called whenever the outlet stops being empty.
	Grant(Credit)
	// Shut closes the outlet. What was not taken goes back to the queue.
	Shut()
	// Groups calls f with the group of each grouped message in the outlet.
	Groups(f func(group string))
	// Take empties the outlet into a new slice. HandOver follows at once.
	Take() []Entry
	// HandOver moves what was taken from the queue to the hold, and sets each
	// Place before done. If durable, it stores the lane too, and it fails
	// whenever a durable HandOver still in flight before it fails. After a
	// failure the entries are back in the queue.
	HandOver(entries []Entry, durable bool, done func(error))
	// Release removes stored entries up to a place. It need not sync.
	Release(through uint64)
	// TakeBack moves neighbouring entries back to the queue in one commit.
	TakeBack(entries []Entry, done func(error))
	// Drop removes the lane and its entries from the disk, and syncs.
	Drop(done func(error))
}

// Inlet is a lane's end at its target.
type Inlet interface {
	// Accept copies parcels into the destination. Unless next is zero it stores
	// next in the same commit, and it fails whenever such a commit still in
	// flight before it fails.
	Accept(d Destination, parcels []Parcel, next uint64, done func(error))
	// Forget removes the stored number. It need not sync.
	Forget()
}
