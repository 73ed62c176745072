package rocketmq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/weftmq/weft/test/harness"
)

const crashQueues = 3

type place struct {
	queue  int
	offset int64
}

// traffic is what producers were told, over several crashes.
type traffic struct {
	next atomic.Int64

	mu     sync.Mutex
	stored map[place]string
	halves []string
}

// runUntil has new producers send without a pause, and calls crash in the middle of that.
func (tr *traffic) runUntil(s site, crash func()) {
	ctx, stop := context.WithCancel(s.Context())
	var senders sync.WaitGroup
	defer senders.Wait()
	defer stop()
	p, tx := s.producer(), s.transactor(true)
	var answers [crashQueues + 1]atomic.Int64
	repeat := func(i int, send func() error) {
		senders.Go(func() {
			for ctx.Err() == nil && send() == nil {
				answers[i].Add(1)
			}
		})
	}
	for queue := range crashQueues {
		repeat(queue, func() error { return tr.sendBatch(ctx, p, queue) })
	}
	repeat(crashQueues, func() error {
		kind := [...]string{"commit", "rollback", "later commit", "later rollback"}[answers[crashQueues].Load()%4]
		body := fmt.Sprint(kind, " ", tr.next.Add(1))
		_, err := tx.SendMessageInTransaction(ctx, text("payments", body))
		if err == nil {
			tr.halves = append(tr.halves, body)
		}
		return err
	})
	for i := range answers {
		s.eventually("sends to be answered", func() bool { return answers[i].Load() >= 20 })
	}
	crash()
	stop()
	senders.Wait()
	s.must(tx.Shutdown())
}

// sendBatch sends one message to the first queue, two to the second, and so on. Their bodies rise.
func (tr *traffic) sendBatch(ctx context.Context, p sender, queue int) error {
	var batch []*primitive.Message
	for range queue + 1 {
		batch = append(batch, inQueue(queue, text("ledger", fmt.Sprintf("%09d", tr.next.Add(1)))))
	}
	result, err := p.SendSync(ctx, batch...)
	if err != nil {
		return err
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for i, m := range batch {
		at := place{queue, result.QueueOffset + int64(i)}
		if tr.stored[at] != "" {
			p.site.Errorf("%v was given twice", at)
		}
		tr.stored[at] = string(m.Body)
	}
	return nil
}

func (tr *traffic) checkLedger(s site) {
	p := s.producer()
	for queue := range crashQueues {
		s.must(tr.sendBatch(s.Context(), p, queue))
	}
	var ends [crashQueues]int
	for at := range tr.stored {
		ends[at.queue] = max(ends[at.queue], int(at.offset)+1)
	}
	got := s.consume("auditors", "ledger").await(ends[0] + ends[1] + ends[2])
	slices.SortFunc(got, func(a, b delivery) int {
		return cmp.Or(a.Queue.QueueId-b.Queue.QueueId, cmp.Compare(a.QueueOffset, b.QueueOffset))
	})
	for i, d := range got {
		at := place{d.Queue.QueueId, d.QueueOffset}
		if at.offset > 0 && string(d.Body) <= string(got[i-1].Body) {
			s.Errorf("%s follows %s at %v", d.Body, got[i-1].Body, at)
		} else if tr.stored[at] == string(d.Body) {
			delete(tr.stored, at)
		}
	}
	s.equal("the acknowledged messages that are lost", tr.stored, map[place]string{})
}

func (tr *traffic) checkPayments(s site) {
	tx, in := s.transactor(false), s.consume("bookkeepers", "payments")
	tx.send("commit first")
	counts := func() map[string]int {
		all := map[string]int{}
		for _, d := range in.all() {
			all[string(d.Body)]++
		}
		return all
	}
	s.eventually("every open transaction to be decided", func() bool {
		got := counts()
		return !slices.ContainsFunc(tr.halves, func(body string) bool {
			return strings.Contains(body, "commit") && got[body] == 0 || strings.HasPrefix(body, "later") && !tx.wasAsked(body)
		})
	})
	tx.send("commit last")
	s.eventually("the last message", func() bool { return counts()["commit last"] > 0 })
	for body, count := range counts() {
		if count > 1 || strings.Contains(body, "rollback") {
			s.Errorf("%q was delivered %d times", body, count)
		}
	}
}

func survive(s site, crashes int, crash, revive func()) {
	tr := &traffic{stored: map[place]string{}}
	for range crashes {
		tr.runUntil(s, crash)
		revive()
	}
	tr.checkLedger(s)
	tr.checkPayments(s)
}

func TestKillingTheBrokerLosesNothingThatWasAcknowledged(t *testing.T) {
	s := serve(t, quick)
	survive(s, 3, s.Kill, func() { s.must(s.Start()) })
}

func TestACellsFailoverLosesNothingThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	cell := harness.ServeCell(t, 3, options(quick))
	leader := cell.Leader()
	s := site{T: t, Weft: leader.Weft}
	for _, node := range cell.Nodes {
		s.names = append(s.names, node.Weft.Address("rocketmq_names"))
	}
	survive(s, 2, func() { leader.Kill() }, func() {
		dead := leader
		cell.Leader()
		cell.Start(dead)
		leader = cell.AwaitVoters()
	})
}
