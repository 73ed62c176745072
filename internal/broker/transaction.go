package broker

import (
	"slices"

	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/message"
)

// MaxTransactionBytes bounds the messages of one transaction. All open
// transactions together are bounded by the broker's memory limit. They do not
// count towards its alarm, which would stop the very commit that frees them.
const MaxTransactionBytes = 256 << 20

// transaction is what a session has done since its last commit or rollback.
type transaction struct {
	published                        []pendingPublish
	bytes                            int64
	acknowledged, requeued, rejected []held
}

type pendingPublish struct {
	message   *message.Message
	mandatory bool
}

func (tx *transaction) settled() []held {
	return slices.Concat(tx.acknowledged, tx.requeued, tx.rejected)
}

// SelectTransactions makes later publishes and acknowledgements wait for Commit.
func (s *Session) SelectTransactions() error {
	if s.confirming {
		return refuse(PreconditionFailed, "cannot switch from confirm to tx mode")
	}
	if s.transaction == nil {
		s.transaction = new(transaction)
	}
	return nil
}

func (s *Session) publishInTransaction(m *message.Message, mandatory bool) error {
	tx, b, size := s.transaction, s.client.vhost.broker, int64(m.Size())
	tx.published = append(tx.published, pendingPublish{m, mandatory})
	tx.bytes += size
	if total := b.transactionBytes.Add(size); tx.bytes > MaxTransactionBytes {
		return refuse(PreconditionFailed, "transaction is larger than the limit of %d bytes", MaxTransactionBytes)
	} else if total > b.opts.MemoryBytes {
		return refuse(PreconditionFailed, "open transactions hold more than the memory limit of %d bytes", b.opts.MemoryBytes)
	}
	return nil
}

// endTransaction starts the next transaction and returns the last.
func (s *Session) endTransaction() (transaction, error) {
	if s.transaction == nil {
		return transaction{}, refuse(PreconditionFailed, "channel is not transactional")
	}
	tx := *s.transaction
	*s.transaction = transaction{}
	s.client.vhost.broker.transactionBytes.Add(-tx.bytes)
	return tx, nil
}

// Commit stores the transaction's publishes and acknowledgements in one commit, and waits for it.
func (s *Session) Commit() error {
	tx, err := s.endTransaction()
	if err != nil {
		return err
	}
	c := s.client
	c.Flush()
	t := c.vhost.broker.NewBatch()
	ticket := t.expect(s, 0)
	for _, p := range tx.published {
		s.add(t, c.router.route(c.vhost, p.message), p.message, p.mandatory, ticket)
	}
	for i := range tx.acknowledged {
		h := &tx.acknowledged[i]
		h.consumer.queue.Unstore(&t.ops, &h.entry)
	}
	var refused bool
	c.commit(t, func(failure error) { err, refused = failure, t.receipts[ticket].refused })
	c.Drain()
	if err != nil {
		s.restore(&tx)
		return refuse(StoreFailed, "the transaction could not be stored: %v", err)
	}

	s.mu.Lock()
	s.uncount(tx.settled())
	s.mu.Unlock()
	c.vhost.broker.acknowledged.Add(uint64(len(tx.acknowledged)))
	c.settle(tx.requeued, queue.Requeued)
	c.settle(tx.rejected, queue.Rejected)
	c.settle(tx.acknowledged, queue.Committed)
	if refused {
		return refuse(PreconditionFailed, "partial tx completion")
	}
	return nil
}

// Rollback drops the transaction's publishes. Its deliveries are unacknowledged
// again, and are not requeued.
func (s *Session) Rollback() error {
	tx, err := s.endTransaction()
	if err == nil {
		s.restore(&tx)
	}
	return err
}

func (s *Session) abortTransaction() {
	if s.transaction != nil {
		_ = s.Rollback()
	}
}

func (s *Session) restore(tx *transaction) {
	if items := tx.settled(); len(items) > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unsettled.restore(items)
	}
}
