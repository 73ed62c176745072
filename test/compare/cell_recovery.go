package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/internal/bench/endpoint"
	"github.com/weftmq/weft/test/harness"
)

const (
	trafficQueue = "traffic"
	// reconnectPause is short, so that the time is the cell's and not the client's.
	reconnectPause = 10 * time.Millisecond
)

func (l *lab) cellFailover(ctx context.Context) (lines []line, _ error) {
	c, err := l.startCell(ctx)
	if err != nil {
		return nil, err
	}
	for _, messages := range []int64{0, l.backlogMessages} {
		if err := l.fillCell(ctx, c, messages); err != nil {
			return lines, err
		}
		work := "Leader killed under load, no backlog"
		if messages > 0 {
			work = fmt.Sprintf("Leader killed under load, backlog of %s × 1 KiB", humanize.Comma(messages))
		}
		var seconds []float64
		for kill := 1; kill <= l.kills; kill++ {
			took, err := l.failOver(ctx, c, messages+int64(kill))
			if err != nil {
				return lines, fmt.Errorf("kill %d with a backlog of %d: %w", kill, messages, err)
			}
			log.Printf("kill %d with a backlog of %d: confirmed again after %v", kill, messages, took.Round(time.Millisecond))
			seconds = append(seconds, took.Seconds())
		}
		lines = append(lines,
			line{work: work, figure: fmt.Sprintf("next confirm, worst of %d", l.kills), unit: "s", weft: slices.Max(seconds), target: under(2, "s")},
			line{work: work, figure: "next confirm, median", unit: "s", weft: median(seconds)})
	}
	return beside("Weft", lines), nil
}

// fillCell leaves exactly that many messages in the backlog's queue.
func (l *lab) fillCell(ctx context.Context, c cell, messages int64) error {
	leader, _, err := c.settled(ctx)
	if err != nil {
		return err
	}
	o := l.durableWorkload()
	o.URL, o.Mode, o.Queue, o.BodyBytes, o.Count = leader.URL(), bench.Fill, backlogQueue, kibibyte, messages
	err = onChannel(ctx, o.URL, func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(backlogQueue, true, false, false, false, amqp.Table{"x-queue-type": o.QueueType})
		if err == nil {
			_, err = ch.QueuePurge(backlogQueue, false)
		}
		return err
	})
	if err != nil || messages == 0 {
		return err
	}
	result, err := bench.Run(ctx, o)
	if err == nil {
		log.Printf("filled at %.0f msg/s", result.Rate)
	}
	return err
}

// failOver times one kill, and starts the node again. With the message that it publishes, the backlog should hold want.
func (l *lab) failOver(ctx context.Context, c cell, want int64) (time.Duration, error) {
	leader, _, err := c.settled(ctx)
	if err != nil {
		return 0, err
	}
	t, err := l.startTraffic(ctx, leader)
	if err != nil {
		return 0, err
	}
	defer t.stop()
	time.Sleep(rand.N(time.Second)) // Or every kill would fall at one point between heartbeats, and between checkpoints.
	if err := t.failure(); err != nil {
		return 0, err
	}
	survivors, attempts := c.others(leader), 0
	var took time.Duration
	began := time.Now()
	leader.Kill()
	err = eventually(ctx, reconnectPause, func(ctx context.Context) error {
		attempts++
		return onChannel(ctx, survivors[attempts%len(survivors)].URL(), func(ch *amqp.Channel) error {
			err := publishConfirmed(ctx, ch)
			took = time.Since(began)
			return err
		})
	})
	if err != nil {
		return 0, err
	}
	if err := leader.Start(); err != nil {
		return 0, err
	}
	return took, c.clearTrafficAndCount(ctx, want)
}

func publishConfirmed(ctx context.Context, ch *amqp.Channel) error {
	if err := ch.Confirm(false); err != nil {
		return err
	}
	confirm, err := ch.PublishWithDeferredConfirm("", backlogQueue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: make([]byte, kibibyte)})
	if err != nil {
		return err
	}
	confirmed, err := confirm.WaitContext(ctx)
	if err == nil && !confirmed {
		err = errors.New("the message was not confirmed")
	}
	return err
}

// clearTrafficAndCount fails if the backlog is shorter than want. A publish that was tried again may make it longer.
func (c cell) clearTrafficAndCount(ctx context.Context, want int64) error {
	leader, _, err := c.settled(ctx)
	if err != nil {
		return err
	}
	return onChannel(ctx, leader.URL(), func(ch *amqp.Channel) error {
		if _, err := ch.QueueDelete(trafficQueue, false, false, false); err != nil {
			return err
		}
		queue, err := ch.QueueDeclarePassive(backlogQueue, true, false, false, false, nil)
		if err == nil && int64(queue.Messages) < want {
			err = fmt.Errorf("the backlog holds %d messages, though %d were confirmed", queue.Messages, want)
		}
		return err
	})
}

// onChannel runs f on a connection of its own, which closes if ctx ends.
func onChannel(ctx context.Context, url string, f func(*amqp.Channel) error) error {
	e, err := endpoint.Parse(url)
	if err != nil {
		return err
	}
	conn, err := e.Dial(ctx)
	if err != nil {
		return err
	}
	hangUp := func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	return f(ch)
}

type catchUpResult struct{ seconds, nodeMiB, leaderMiB, rateBefore, rateDuring float64 }

func (l *lab) cellCatchUp(ctx context.Context) ([]line, error) {
	c, err := l.startCell(ctx)
	if err != nil {
		return nil, err
	}
	if err := l.fillCell(ctx, c, l.backlogMessages); err != nil {
		return nil, err
	}
	var seconds, before, during []float64
	var nodeMiB, leaderMiB float64
	for round := 1; round <= l.rounds; round++ {
		r, err := l.catchUp(ctx, c)
		if err == nil {
			err = c.clearTrafficAndCount(ctx, l.backlogMessages)
		}
		if err != nil {
			return nil, err
		}
		log.Printf("round %d: %.2f s, peaks of %.0f MiB in the node and %.0f MiB in the leader, %.0f msg/s before and %.0f meanwhile",
			round, r.seconds, r.nodeMiB, r.leaderMiB, r.rateBefore, r.rateDuring)
		seconds, before, during = append(seconds, r.seconds), append(before, r.rateBefore), append(during, r.rateDuring)
		nodeMiB, leaderMiB = max(nodeMiB, r.nodeMiB), max(leaderMiB, r.leaderMiB)
	}
	work := fmt.Sprintf("Wiped node rejoins under load, backlog of %s × 1 KiB", humanize.Comma(l.backlogMessages))
	return beside("Weft", []line{
		{work: work, figure: "time until it votes and has caught up", unit: "s", weft: median(seconds)},
		{work: work, figure: "peak resident, that node", unit: "MiB", weft: nodeMiB},
		{work: work, figure: "peak resident, the leader", unit: "MiB", weft: leaderMiB},
		{work: work, figure: "rate meanwhile", unit: "msg/s", weft: median(during), other: median(before), otherIs: "while it was away"},
	}), nil
}

func (l *lab) catchUp(ctx context.Context, c cell) (r catchUpResult, _ error) {
	leader, term, err := c.settled(ctx)
	if err != nil {
		return r, err
	}
	wiped := c.others(leader)[0]
	if err := errors.Join(wiped.Wipe(), awaitAbsence(ctx, leader, wiped), forgetPeak(&leader.Process)); err != nil {
		return r, err
	}
	t, err := l.startTraffic(ctx, leader)
	if err != nil {
		return r, err
	}
	defer t.stop()
	if r.rateBefore, err = t.rate(); err != nil {
		return r, err
	}
	began := time.Now()
	if err := wiped.Start(); err != nil {
		return r, err
	}
	if err := c.undisturbed(ctx, term); err != nil {
		return r, err
	}
	r.seconds = time.Since(began).Seconds()
	nodePeak, nodeErr := wiped.PeakResidentBytes()
	leaderPeak, leaderErr := leader.PeakResidentBytes()
	r.nodeMiB, r.leaderMiB = float64(nodePeak)/mebibyte, float64(leaderPeak)/mebibyte
	r.rateDuring, err = t.rate()
	return r, errors.Join(err, nodeErr, leaderErr)
}

// awaitAbsence keeps what the leader knew of a node's former life from passing for its return.
func awaitAbsence(ctx context.Context, leader, gone *harness.Node) error {
	return eventually(ctx, clusterPause, func(context.Context) error {
		status, err := leader.Status()
		if err == nil && status.Of(gone.Name).Votes() {
			err = fmt.Errorf("node %s still counts as a voter within reach", gone.Name)
		}
		return err
	})
}

// forgetPeak has Linux count the peak of resident memory from now.
func forgetPeak(p *harness.Process) error {
	const resetPeak = "5"
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.PID()), []byte(resetPeak), 0)
}
