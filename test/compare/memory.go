package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/dustin/go-humanize"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/bench"
)

const (
	kibibyte = 1 << 10
	mebibyte = 1 << 20

	backlogQueue = "backlog"
	// settleTime lets a broker finish what starting, or a burst of logins, set going.
	settleTime = 3 * time.Second
)

type backlogResult struct {
	fillPeakMiB, drainPeakMiB float64
	fillRate, drainRate       float64
	restartSeconds            float64
}

func (l *lab) backlog(ctx context.Context, messages int64, alone bool) ([]line, error) {
	weft, peer, err := inTurn(l, alone, func(b broker) (backlogResult, error) { return l.fillKillAndDrain(ctx, b, messages) })
	if err != nil {
		return nil, err
	}
	work := fmt.Sprintf("Backlog of %s × 1 KiB", humanize.Comma(messages))
	return []line{
		{work: work, figure: "peak resident, filling", unit: "MiB", weft: weft.fillPeakMiB, other: peer.fillPeakMiB, target: under(150, "MiB")},
		{work: work, figure: "peak resident, draining", unit: "MiB", weft: weft.drainPeakMiB, other: peer.drainPeakMiB, target: under(150, "MiB")},
		{work: work, figure: "first delivery after kill -9", unit: "s", weft: weft.restartSeconds, other: peer.restartSeconds, target: under(1, "s")},
		{work: work, figure: "rate, filling", unit: "msg/s", weft: weft.fillRate, other: peer.fillRate},
		{work: work, figure: "rate, draining", unit: "msg/s", weft: weft.drainRate, other: peer.drainRate},
	}, nil
}

func (l *lab) fillKillAndDrain(ctx context.Context, b broker, messages int64) (r backlogResult, err error) {
	o := l.durableWorkload()
	o.URL, o.Queue, o.BodyBytes, o.Count = b.url, backlogQueue, kibibyte, messages
	// The kernel keeps the peak, and the restart between the phases resets it.
	phase := func(mode bench.Mode) (rate, peakMiB float64, err error) {
		o.Mode = mode
		result, err := bench.Run(ctx, o)
		if err != nil {
			return 0, 0, fmt.Errorf("%s: %w", mode, err)
		}
		peak, err := b.PeakResidentBytes()
		log.Printf("%s, %s: %.0f msg/s, peak %d MiB", b.name, mode, result.Rate, peak/mebibyte)
		return result.Rate, float64(peak) / mebibyte, err
	}
	if r.fillRate, r.fillPeakMiB, err = phase(bench.Fill); err != nil {
		return r, err
	}
	b.Kill()
	began := time.Now()
	if err := b.Start(); err != nil {
		return r, err
	}
	delivered, err := firstDelivery(ctx, b.url)
	if err != nil {
		return r, err
	}
	r.restartSeconds = delivered.Sub(began).Seconds()
	log.Printf("%s: first delivery %.2f s after the restart began", b.name, r.restartSeconds)
	r.drainRate, r.drainPeakMiB, err = phase(bench.Drain)
	return r, err
}

// firstDelivery returns when a consumer first got a message, which it puts back.
// It tries again while the broker listens but is still recovering the queue.
func firstDelivery(ctx context.Context, url string) (time.Time, error) {
	const patience, pause = 30 * time.Minute, 10 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		at, err := consumeOne(ctx, url)
		if _, refused := errors.AsType[*amqp.Error](err); !refused || ctx.Err() != nil {
			return at, err
		}
		time.Sleep(pause)
	}
}

func consumeOne(ctx context.Context, url string) (time.Time, error) {
	conn, ch, err := openChannel(url)
	if err != nil {
		return time.Time{}, err
	}
	defer func() { _ = conn.Close() }()
	if err := ch.Qos(1, 0, false); err != nil {
		return time.Time{}, err
	}
	deliveries, err := ch.ConsumeWithContext(ctx, backlogQueue, "", false, false, false, false, nil)
	if err != nil {
		return time.Time{}, err
	}
	if _, ok := <-deliveries; !ok {
		return time.Time{}, errors.New("no message was delivered after the restart")
	}
	return time.Now(), nil
}

func openChannel(url string) (*amqp.Connection, *amqp.Channel, error) {
	conn, err := amqp.Dial(url)
	if err != nil {
		return nil, nil, err
	}
	ch, err := conn.Channel()
	if err != nil {
		_ = conn.Close()
		return nil, nil, err
	}
	return conn, ch, nil
}

func (l *lab) idle(ctx context.Context) ([]line, error) {
	weft, peer, err := inTurn(l, l.alone, func(b broker) (float64, error) { return l.kibibytesPerConnection(ctx, b) })
	if err != nil {
		return nil, err
	}
	return []line{{
		work:   humanize.Comma(int64(l.idleConnections)) + " idle connections with a channel",
		figure: "resident for each", unit: "KiB", weft: weft, other: peer, target: under(20, "KiB"),
	}}, nil
}

func (l *lab) kibibytesPerConnection(ctx context.Context, b broker) (float64, error) {
	time.Sleep(settleTime)
	before, err := b.ResidentBytes()
	if err != nil {
		return 0, err
	}
	// The connections end when the broker is killed, after this row.
	var channels []*amqp.Channel
	for len(channels) < l.idleConnections && ctx.Err() == nil {
		_, ch, err := openChannel(b.url)
		if err != nil {
			return 0, fmt.Errorf("after %d connections: %w", len(channels), err)
		}
		channels = append(channels, ch)
	}
	time.Sleep(settleTime)
	after, err := b.ResidentBytes()
	for _, ch := range channels {
		if ch.IsClosed() {
			return 0, errors.New("an idle connection was closed")
		}
	}
	log.Printf("%s: %d MiB before, %d MiB with %d connections", b.name, before/mebibyte, after/mebibyte, len(channels))
	return float64(after-before) / kibibyte / float64(l.idleConnections), errors.Join(err, ctx.Err())
}
