package destination

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

// DefaultVHost is the virtual host of clients that cannot name one.
const DefaultVHost = "/"

// Host serves destinations on one broker. It is safe for concurrent use.
type Host struct {
	broker     *broker.Broker
	log        *slog.Logger
	rules      Rules
	policies   *policies
	virtual    []virtualRule
	composites table[compositeRule]
	model      *model // Nil unless Artemis's address model is in force.
	unwatch    func()

	mu     sync.Mutex
	spaces map[string]*space // Nil once closed.
}

// space is the destinations of one virtual host.
type space struct {
	host *Host
	// own acts for the broker. Only calls that keep no state in it are made, so
	// any goroutine may make them.
	own *broker.Client
	// losses rises whenever a queue goes, before anyone could publish and miss it.
	// Under Artemis's model it also rises when one comes, which can change what an address means.
	losses    atomic.Uint64
	catalog   *catalog
	scheduler scheduler
	members   members

	mu        sync.Mutex
	clientIDs map[string]*Conn
	durables  map[string]bool  // The subscriptions that a connection is using, by queue.
	admitted  map[string]int64 // The consumers of the queues that limit them.

	virtualMu sync.Mutex // Held while a selector's binding is made or removed.
	selecting map[bindingID]int
}

// Open creates the declared destinations and resumes scheduled deliveries. Call
// it once the broker knows what is elsewhere, so that those find their way.
func Open(b *broker.Broker, rules Rules, logger *slog.Logger) (*Host, error) {
	if err := rules.Check(); err != nil {
		return nil, err
	}
	h := &Host{
		broker: b, log: cmp.Or(logger, slog.New(slog.DiscardHandler)), rules: rules,
		policies: rules.policies(), virtual: rules.virtualRules(), composites: rules.compositeRules(), spaces: map[string]*space{},
		model: rules.Addressing.compile(),
	}
	for _, v := range b.VHosts() {
		if _, err := h.space(v.Name()); err != nil {
			h.Close()
			return nil, err
		}
	}
	h.unwatch = b.WatchVHosts(h.followVHost)
	return h, nil
}

// Close stops the scheduler and the feeds. Connections must have gone.
func (h *Host) Close() {
	if h.unwatch != nil {
		h.unwatch()
	}
	h.mu.Lock()
	spaces := h.spaces
	h.spaces = nil
	h.mu.Unlock()
	for _, s := range spaces {
		s.close()
	}
}

// Advisories reports whether clients are to get advisory messages.
func (h *Host) Advisories() bool { return !h.rules.NoAdvisories }

func (h *Host) space(vhost string) (*space, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.spaces[vhost]; s != nil {
		return s, nil
	} else if h.spaces == nil {
		return nil, errors.New("the broker is stopping")
	}
	own, err := h.broker.ConnectInternal(vhost)
	if err != nil {
		return nil, err
	}
	s := &space{host: h, own: own, clientIDs: map[string]*Conn{}, durables: map[string]bool{}, selecting: map[bindingID]int{}}
	s.admitted = map[string]int64{}
	s.members.places, s.members.turns = map[string]map[string]place{}, map[string]*atomic.Uint64{}
	s.catalog = openCatalog(s)
	if err = s.scheduler.resume(s); err == nil && vhost == DefaultVHost {
		err = errors.Join(s.declareAddresses(), s.declare(h.rules.Declared))
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("destinations of vhost %q: %w", vhost, err)
	}
	h.spaces[vhost] = s
	return s, nil
}

func (s *space) close() {
	s.scheduler.close()
	s.catalog.close()
	s.own.Suspend()
}

func (s *space) declare(declared []message.Address) error {
	c := &Conn{space: s, client: s.own}
	for _, item := range declared {
		list, _ := Split(item) // Open has checked them.
		for _, a := range list {
			if a.Kind == message.Topic {
				s.catalog.do(func() { s.catalog.pin(a) })
			} else if a.Kind == message.Queue && s.holdsMessages(a) {
				if err := c.ensureQueue(c.client, a.Name); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Conn is one connection's use of destinations.
type Conn struct {
	space  *space
	client *broker.Client
	// byExchange is set for a user whose rights are RabbitMQ's, by which a right
	// over a queue gives none over any topic.
	byExchange bool
	clientID   string

	asked         question // What Resolve last answered.
	answer        message.Address
	rights        uint64 // The generation by which the producers were allowed.
	last          *Producer
	producers     map[message.Address]*Producer
	subscriptions map[*Subscription]struct{}
	temporaries   map[message.Address]struct{}
	copies        []*message.Message // Of the message being sent.
}

// Connect admits a user to a virtual host. A nil user is the broker itself, to
// which no permission applies.
func (h *Host) Connect(vhost string, user *auth.User) (*Conn, error) {
	c := new(Conn)
	var err error
	if user == nil {
		c.client, err = h.broker.ConnectInternal(vhost)
	} else if c.client, err = h.broker.Connect(vhost, user); err == nil {
		access, _ := user.Access(vhost)
		c.byExchange = !access.ByKey()
	}
	if err != nil {
		return nil, err
	}
	if c.space, err = h.space(vhost); err != nil {
		c.client.Close()
		return nil, err
	}
	return c, nil
}

// Client returns the connection's standing in the broker. Close closes it.
func (c *Conn) Client() *broker.Client { return c.client }

// SetClientID claims a client id until Close. No other connection to this broker can have it.
func (c *Conn) SetClientID(id string) error {
	s := c.space
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case id == "" || len(id) > MaxNameBytes:
		return fmt.Errorf("%w: it must have from 1 to %d bytes", ErrClientID, MaxNameBytes)
	case c.clientID != "" && c.clientID != id:
		return fmt.Errorf("%w: this connection is already %q", ErrClientID, c.clientID)
	case s.clientIDs[id] != nil && s.clientIDs[id] != c:
		return fmt.Errorf("%w: client %q is already connected", ErrClientID, id)
	}
	s.clientIDs[id], c.clientID = c, id
	return nil
}

// Close closes the client, which requeues what is unsettled and deletes the
// temporary destinations, and then frees the client id. It may be called again.
func (c *Conn) Close() { c.end(c.client.Close) }

// Suspend is Close for when the broker is the one leaving. See broker.Client.Suspend.
func (c *Conn) Suspend() { c.end(c.client.Suspend) }

func (c *Conn) end(closeClient func()) {
	for sub := range c.subscriptions {
		sub.unfollow()
	}
	closeClient()
	for sub := range c.subscriptions {
		sub.release()
	}
	s := c.space
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clientIDs[c.clientID] == c {
		delete(s.clientIDs, c.clientID)
	}
}
