package openwire

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

// The limits on one connection.
const (
	maxIDBytes   = 1024
	maxProducers = 100_000
	maxConsumers = destination.MaxSubscriptions
	// maxErrands bounds the goroutines that wait for the disk on its behalf.
	maxErrands = 256
)

// client is one login. Its JMS sessions share one broker session, so that the
// order of delivery is one sequence, which is how a closing client names what it saw.
type client struct {
	server       *Server
	conn         *Conn
	id           wire.ConnectionID
	user         string
	destinations *destination.Conn
	prefixes     destination.Prefixes
	broker       *broker.Client
	session      *broker.Session
	// firstSequence makes delivery tags into brokerSequenceIds above those of any
	// earlier connection, which a client may still quote after a failover.
	firstSequence int64
	closing, gone chan struct{}
	background    sync.WaitGroup
	errands       chan struct{}

	// The reader's own.
	now          int64 // Read once for each batch, if at all.
	consumers    map[wire.ConsumerID]receiver
	browsers     int
	producers    map[wire.ProducerID]*wire.ProducerInfo
	windowed     bool // One of the producers has had a window.
	transactions map[wire.LocalTransactionID]*transaction
	journal      *journal // Nil unless the client may replay.
	sent         uint64   // Publishes of the session.
	taken        []unacked
	crowding
	watchers // Under the advisories' lock.

	delivering wire.Message // Under the session's lock.

	mu       sync.Mutex
	answers  answers
	dispatch wire.MessageDispatch // These are reused, as what is encoded escapes.
	response wire.Response
}

func (r *reader) login(info *wire.ConnectionInfo) error {
	if c := r.client; c != nil && c.id == info.ConnectionID { // A failover client may send it twice.
		return nil
	} else if c != nil {
		return refuse(stateException, "this socket already carries the connection %s", c.id.Value)
	}
	s := r.server
	if id := info.ConnectionID.Value; id == "" || len(id) > maxIDBytes {
		return refuse(jmsException, "a connection id must have from 1 to %d bytes", maxIDBytes)
	}
	user, err := s.opts.Users.Login(info.UserName, info.Password, r.conn.RemoteAddr())
	if err != nil {
		return refuse(securityException, "User name [%.256s] or password is invalid: %v", info.UserName, err)
	}
	destinations, err := s.opts.Destinations.Connect(destination.DefaultVHost, user)
	if err != nil {
		return refuse(securityException, "%v", err)
	}
	c := &client{
		server: s, conn: r.conn, id: info.ConnectionID, user: user.Name(), destinations: destinations, broker: destinations.Client(),
		prefixes: r.prefixes, firstSequence: time.Now().UnixMicro(), closing: make(chan struct{}), gone: make(chan struct{}), errands: make(chan struct{}, maxErrands),
		consumers: map[wire.ConsumerID]receiver{}, producers: map[wire.ProducerID]*wire.ProducerInfo{},
		transactions: map[wire.LocalTransactionID]*transaction{},
	}
	c.session = c.broker.OpenSession((*handler)(c))
	if err := s.claim(c); err != nil {
		destinations.Close()
		return err
	}
	if err = r.describe(c, info); err == nil {
		err = c.open(info)
	}
	if err != nil {
		c.close(nil, false)
		return err
	}
	r.client = c
	return nil
}

// claim takes a connection id. Whoever has it is the same client, on a socket that it has given up.
func (s *Server) claim(c *client) error {
	for {
		s.mu.Lock()
		old := s.clients[c.id]
		if old == nil {
			s.clients[c.id] = c
		}
		s.mu.Unlock()
		if old == nil {
			return nil
		} else if old.user != c.user {
			return refuse(securityException, "the connection id %s belongs to another user", c.id.Value)
		}
		old.conn.Interrupt()
		select {
		case <-old.gone:
		case <-c.conn.ctx.Done():
			return c.conn.ctx.Err()
		}
	}
}

func (c *client) open(info *wire.ConnectionInfo) (err error) {
	if info.ClientID != "" {
		if err := c.destinations.SetClientID(info.ClientID); err != nil {
			return err
		}
	}
	if c.conn.mayFailOver(info) {
		if c.journal, err = c.server.replays.resume(c.user, c.id); err != nil {
			return err
		}
		c.broker.BeforeCommit(c.journal.save)
	} else {
		c.conn.setFarewell()
	}
	if err := c.server.advisories.start(); err != nil {
		return err
	}
	c.conn.OnRoom(c.drained)
	c.server.advisories.connected(info, c.conn.RemoteAddr())
	return c.session.SelectConfirms()
}

func (c *client) drained() {
	c.broker.Wake()
	c.server.advisories.resume(c)
	c.mu.Lock()
	defer c.mu.Unlock()
	if room := c.answers.room; room != nil {
		close(room)
		c.answers.room = nil
	}
}

func (c *client) serve(command wire.Command) error {
	switch command := command.(type) {
	case *wire.Message:
		return c.send(command)
	case *wire.MessageAck:
		return c.acknowledge(command)
	case *wire.SessionInfo: // A session is only a part of its children's ids.
	case *wire.ProducerInfo:
		return c.addProducer(command)
	case *wire.ConsumerInfo:
		return c.addConsumer(command)
	case *wire.ConsumerControl:
		if r := c.consumers[command.ConsumerID]; r != nil {
			r.setPrefetch(max(0, int(command.Prefetch)))
		}
	case *wire.MessagePull:
		if r := c.consumers[command.ConsumerID]; r != nil {
			r.pull(command.Timeout)
		}
	case *wire.TransactionInfo:
		return c.transact(command)
	case *wire.DestinationInfo:
		return c.changeDestination(command)
	case *wire.RemoveSubscriptionInfo:
		return c.destinations.Unsubscribe(command.SubscriptionName)
	default:
		return refuse(jmsException, "a client cannot send %s", command.Type())
	}
	return nil
}

func (c *client) changeDestination(info *wire.DestinationInfo) error {
	list, err := destination.Split(c.prefixes.Strip(AddressOf(info.Destination)))
	for i := 0; i < len(list) && err == nil; i++ {
		switch info.Operation {
		case wire.AddDestination:
			err = c.destinations.Create(list[i])
		case wire.RemoveDestination:
			c.broker.Drain()
			err = c.destinations.Delete(list[i])
		default:
			err = fmt.Errorf("unknown operation %d on a destination", info.Operation)
		}
	}
	c.destinations.Sync() // The advisories are on their way before the answer is.
	return err
}

// remove closes a producer, a consumer, or a session with all that it has.
func (c *client) remove(info *wire.RemoveInfo) {
	switch id := info.ObjectID.(type) {
	case wire.ProducerID:
		c.removeProducer(id)
	case wire.ConsumerID:
		c.stopConsumers(info, []wire.ConsumerID{id})
	case wire.SessionID:
		for producer := range c.producers {
			if producer.SessionID == id.Value {
				c.removeProducer(producer)
			}
		}
		others := func(consumer wire.ConsumerID) bool { return consumer.SessionID != id.Value }
		c.stopConsumers(info, slices.DeleteFunc(slices.Collect(maps.Keys(c.consumers)), others))
	}
}

// seenBy returns which deliveries reached the application, by a closing client's account.
func (c *client) seenBy(info *wire.RemoveInfo) func(tag uint64) bool {
	const saysWhatItSaw = 5
	all := info.LastDeliveredSequenceID == wire.UnknownDelivered || c.conn.Agreed.Version < saysWhatItSaw
	return func(tag uint64) bool { return all || c.sequence(tag) <= info.LastDeliveredSequenceID }
}

func (c *client) sequence(tag uint64) int64 { return c.firstSequence + int64(tag) }

// errand runs something that waits for the disk, so that the reader need not.
func (c *client) errand(f func()) {
	c.errands <- struct{}{}
	c.background.Go(func() {
		f()
		c.conn.Flush()
		<-c.errands
	})
}

// close gives up all that the client holds. goodbye is nil if it did not ask for that.
func (c *client) close(goodbye *wire.RemoveInfo, brokerStopping bool) {
	s := c.server
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.clients, c.id)
		close(c.gone)
	}()
	for _, r := range c.consumers {
		r.pause()
	}
	close(c.closing)
	c.broker.Drain()
	c.background.Wait()
	for _, t := range c.transactions {
		t.rollback(t.work.Rollback)
	}
	s.branches.leave(c, goodbye != nil)
	if goodbye != nil {
		c.stopConsumers(goodbye, slices.Collect(maps.Keys(c.consumers)))
	}
	if brokerStopping {
		c.destinations.Suspend()
	} else {
		c.destinations.Close()
	}
	for id := range c.producers {
		c.removeProducer(id)
	}
	s.advisories.disconnected(c.id)
	if c.journal != nil {
		s.replays.suspend(c.journal, goodbye != nil)
	}
}
