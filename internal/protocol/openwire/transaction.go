package openwire

import (
	"errors"
	"sync"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

// maxTransactions bounds a connection's open local transactions, and likewise its XA branches.
const maxTransactions = 10_000

// transaction is a local transaction, or the work of an XA branch, which several clients may share.
type transaction struct {
	work *broker.Transaction

	mu     sync.Mutex
	acked  map[*consumer][]unacked
	bytes  int
	doomed error // Why it cannot commit: a part failed, and the client may not have heard.
}

func (t *transaction) doom(why error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.doomed == nil {
		t.doomed = why
	}
}

func (t *transaction) failure() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.doomed
}

func (t *transaction) acknowledge(r *consumer, list []unacked) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.acked == nil {
		t.acked = map[*consumer][]unacked{}
	}
	for _, u := range list {
		if err := t.work.Ack(r.client.session, u.tag); err != nil {
			t.doomed = err
			return err
		}
		t.acked[r] = append(t.acked[r], u)
	}
	return nil
}

// rollback runs undo, which makes the acknowledged deliveries unsettled again,
// and gives them back to their consumers. The client redelivers them by itself.
func (t *transaction) rollback(undo func()) {
	t.mu.Lock()
	acked := t.acked
	t.acked = nil
	t.mu.Unlock()
	undo()
	for r, list := range acked {
		r.restore(list)
		r.resize()
	}
}

// transaction finds the one that a send or an acknowledgement is part of. It is nil,
// with no error, for work that a failover client replays and that has already been done.
func (c *client) transaction(id wire.Object) (*transaction, error) {
	switch id := id.(type) {
	case wire.XATransactionID:
		return c.server.branches.working(c, id)
	case wire.LocalTransactionID:
		if t := c.transactions[id]; t != nil {
			return t, nil
		}
		return nil, refuse(jmsException, "the transaction %d has not been started", id.Value)
	}
	return nil, refuse(jmsException, "the command names no transaction")
}

func (c *client) sendInTransaction(w *wire.Message) error {
	t, err := c.transaction(w.TransactionID)
	if t == nil {
		return err
	}
	p, m, err := c.accept(w)
	if err == nil {
		t.mu.Lock()
		t.bytes += m.Size()
		t.mu.Unlock()
		err = p.SendIn(t.work, m)
	}
	if err != nil && !w.ResponseRequired {
		t.doom(err)
	}
	return err
}

func (c *client) transact(info *wire.TransactionInfo) error {
	if info.Operation == wire.TxRecover {
		c.conn.Send(&wire.DataArrayResponse{CorrelationID: info.CommandID, Data: c.server.branches.recover()})
		return errLater
	}
	if xid, ok := info.TransactionID.(wire.XATransactionID); ok {
		return c.server.branches.serve(c, xid, info)
	}
	if id, ok := info.TransactionID.(wire.LocalTransactionID); ok && info.Operation == wire.TxBegin {
		return c.begin(id)
	}
	t, err := c.transaction(info.TransactionID)
	id, _ := info.TransactionID.(wire.LocalTransactionID)
	switch {
	case err != nil && info.Operation == wire.TxRollback: // There is nothing to undo.
	case err != nil:
		return err
	case info.Operation == wire.TxRollback:
		delete(c.transactions, id)
		t.rollback(t.work.Rollback)
	case info.Operation == wire.TxCommitOnePhase:
		delete(c.transactions, id)
		c.commit(t, info.Header, func(err error, undone bool) error {
			if undone {
				return refuse(rolledBackException, "the transaction was rolled back: %s", Exception(err).Message)
			}
			return err
		})
		return errLater
	case info.Operation != wire.TxEnd:
		return refuse(jmsException, "operation %d does not apply to a local transaction", info.Operation)
	}
	return nil
}

func (c *client) begin(id wire.LocalTransactionID) error {
	switch {
	case c.transactions[id] != nil:
	case id.ConnectionID != c.id:
		return refuse(stateException, "the transaction is not of the connection %s", c.id.Value)
	case len(c.transactions) >= maxTransactions:
		return refuse(resourceException, "more than the limit of %d open transactions on a connection", maxTransactions)
	default:
		c.transactions[id] = &transaction{work: c.broker.Begin()}
	}
	return nil
}

// commit answers with what ended returns. That runs on any goroutine, and learns
// whether the commit failed and if so whether nothing of it took effect.
func (c *client) commit(t *transaction, to wire.Header, ended func(err error, undone bool) error) {
	if err := t.failure(); err != nil {
		t.rollback(t.work.Rollback)
		answer(c.conn, to, ended(err, true))
		return
	}
	t.mu.Lock()
	bytes, drains := t.bytes, len(t.acked) > 0
	t.mu.Unlock()
	// The answer needs both the outcome and the crowding, and either may be known first.
	due, waiting, failed := owed{to: to}, 2, false
	arrive := func(f func()) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if f(); waiting == 1 && !failed {
			c.pay(&due)
		}
		waiting--
	}
	t.work.Commit(c.broker, func(err error) {
		undone := err != nil && !errors.Is(err, broker.ErrPartlyCommitted)
		if undone && t.work.Empty() { // A prepared one stays as it is.
			t.rollback(func() {})
		}
		if err = ended(err, undone); err != nil {
			answer(c.conn, to, err)
		}
		arrive(func() { failed = err != nil })
		c.conn.Flush()
	})
	var block *broker.Block
	if bytes > 0 { // One that consumes is how an alarm ends, so no alarm holds it.
		block = c.crowded(bytes, to.ResponseRequired, !drains)
	}
	arrive(func() { due.block = block })
}
