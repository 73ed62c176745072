package rocketmq

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	client "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

// decider ends a transaction as its body says: "commit" or "rollback" at once, or after "later", when it is asked.
type decider struct {
	unsure atomic.Bool
	asked  sync.Map // The bodies.
}

func outcomeOf(body string) primitive.LocalTransactionState {
	switch {
	case strings.HasPrefix(body, "commit"):
		return primitive.CommitMessageState
	case strings.HasPrefix(body, "rollback"):
		return primitive.RollbackMessageState
	}
	return primitive.UnknowState
}

func (*decider) ExecuteLocalTransaction(m *primitive.Message) primitive.LocalTransactionState {
	return outcomeOf(string(m.Body))
}

func (d *decider) CheckLocalTransaction(m *primitive.MessageExt) primitive.LocalTransactionState {
	defer d.asked.Store(string(m.Body), true)
	if d.unsure.Load() {
		return primitive.UnknowState
	}
	return outcomeOf(strings.TrimPrefix(string(m.Body), "later "))
}

func (d *decider) wasAsked(bodies ...string) bool {
	return !slices.ContainsFunc(bodies, func(body string) bool {
		_, asked := d.asked.Load(body)
		return !asked
	})
}

type transactor struct {
	client.TransactionProducer
	*decider
	site site
}

func (s site) transactor(unsure bool) transactor {
	s.Helper()
	d := new(decider)
	d.unsure.Store(unsure)
	p, err := client.NewTransactionProducer(d, s.producerOptions(producer.WithGroupName("bankers"))...)
	s.must(err)
	s.start(p)
	return transactor{p, d, s}
}

func (p transactor) send(bodies ...string) {
	p.site.Helper()
	for _, body := range bodies {
		_, err := p.SendMessageInTransaction(p.site.Context(), text("payments", body).WithTag("money"))
		p.site.must(err)
	}
}

func TestAHalfMessageIsHiddenUntilItsCommit(t *testing.T) {
	s := serve(t, quick)
	p := s.transactor(true)
	p.send("rollback", "later commit", "later rollback", "commit")
	in := s.consume("readers", "payments")
	s.eventually("the checks", func() bool { return p.wasAsked("later commit", "later rollback") })
	in.expect("commit")
	p.unsure.Store(false)
	m := in.expect("commit", "later commit")["later commit"]
	s.equal("the message", []any{m.GetTags(), m.TransactionId, m.QueueOffset}, []any{"money", m.MsgId, int64(1)})
	p.send("commit last")
	in.expect("commit", "later commit", "commit last")
}

func TestAnotherProducerOfTheGroupIsAskedAfterTheFirstHasGone(t *testing.T) {
	s := serve(t, quick)
	first := s.transactor(true)
	first.send("later rollback", "later commit")
	s.must(first.Shutdown())
	second := s.transactor(false)
	second.send("commit") // The client sends no heartbeat until it knows a broker.
	s.eventually("the checks", func() bool { return second.wasAsked("later rollback", "later commit") })
	s.consume("readers", "payments").expect("later commit", "commit")
}

func TestAProducerIsAskedAfterTheBrokerWasKilled(t *testing.T) {
	s := serve(t, quick)
	p := s.transactor(true)
	p.send("later rollback", "later commit")
	s.restart()
	p.unsure.Store(false)
	p.send("commit") // Or else it connects again at its next heartbeat.
	s.consume("readers", "payments").expect("later commit", "commit")
}

func TestATransactionEndsOnceAndOneThatNeverEndsIsSetAside(t *testing.T) {
	s := serve(t, strings.Replace(quick, "10000", "3", 1))
	c := s.dial()
	half := func(body string, properties ...string) fields {
		sent := c.succeed(sendShort, sendTo("payments", append(properties, "TRAN_MSG", "true", "PGROUP", "bankers")...).and(fields{"f": 4}), []byte(body))
		id, err := primitive.UnmarshalMsgID([]byte(sent.Fields["msgId"]))
		s.must(err)
		return fields{"producerGroup": "bankers", "commitLogOffset": id.Offset, "tranStateTableOffset": sent.Fields["queueOffset"], "commitOrRollback": 8}
	}
	committed, rolledBack := half("in", "CHECK_IMMUNITY_TIME_IN_SECONDS", "600"), half("out", "CHECK_IMMUNITY_TIME_IN_SECONDS", "600")
	abandoned := half("abandoned")
	s.eventually("the half to be set aside", func() bool { return c.call(pull, pullFrom("TRANS_CHECK_MAX_TIME_TOPIC", 0), nil).Code == 0 })
	m := c.succeed(pull, pullFrom("TRANS_CHECK_MAX_TIME_TOPIC", 0), nil).messages()[0]
	s.equal("it, and the checks", []any{string(m.Body), m.GetProperty("REAL_TOPIC"), len(c.told)}, []any{"abandoned", "payments", 3})

	s.refused(c.call(endTransaction, committed.and(fields{"producerGroup": "others"}), nil), failed, "not one of group")
	c.succeed(endTransaction, committed, nil)
	c.succeed(endTransaction, rolledBack.and(fields{"commitOrRollback": 12}), nil)
	for range 2 {
		for _, ended := range []fields{committed, rolledBack, abandoned} {
			s.refused(c.call(endTransaction, ended, nil), failed, "no such transaction")
		}
		s.equal("the topic", c.succeed(pull, pullFrom("payments", 0), nil).bodies(), []string{"in"})
		s.restart()
		c = s.dial()
	}
}
