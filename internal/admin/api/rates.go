package api

import (
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/broker"
)

// sampleInterval is RabbitMQ's. A rate compares the present with the sample before last.
const sampleInterval = 5 * time.Second

// pausePerReading stretches the interval in a large broker. A reading takes up to
// 2 µs, so sampling stays under a hundredth of one core.
const pausePerReading = 200 * time.Microsecond

// figure is a place in a reading.
type figure int

// A queue, a channel and a virtual host have some of the first figures. An exchange
// has published and routed, and a connection its bytes.
const (
	ready figure = iota
	unacknowledged
	messages
	published // From here on they are running totals.
	delivered
	deliveredNoAck
	got
	gotNoAck
	deliveredOrGot
	redelivered
	acknowledged
	confirmed
	dropped
	returned
	routed
	bytesReceived
	bytesSent
	figureCount
)

// The broker's own reading has its churn in the places of a queue's totals, which keeps every reading small.
const (
	connectionsCreated = published + iota
	connectionsClosed
	channelsCreated
	channelsClosed
	queuesDeclared
	queuesCreated
	queuesDeleted
)

type reading [figureCount]int64

func holding(waiting, unsettled int, t broker.QueueTotals) reading {
	return reading{
		ready: int64(waiting), unacknowledged: int64(unsettled), messages: int64(waiting + unsettled), published: int64(t.Published),
		delivered: int64(t.Delivered - t.DeliveredNoAck), deliveredNoAck: int64(t.DeliveredNoAck),
		got: int64(t.Got - t.GotNoAck), gotNoAck: int64(t.GotNoAck), deliveredOrGot: int64(t.Delivered + t.Got),
		redelivered: int64(t.Redelivered), acknowledged: int64(t.Acknowledged),
	}
}

func queueReading(q *broker.QueueReport) reading { return holding(q.Ready, q.Unsettled, q.Totals) }

func vhostReading(v broker.VHostReport) reading {
	r := holding(v.Ready, v.Unsettled, v.Totals)
	r[published], r[confirmed], r[dropped], r[returned] = int64(v.Published), int64(v.Confirmed), int64(v.Dropped), int64(v.Returned)
	return r
}

func exchangeReading(x *broker.ExchangeReport) reading {
	return reading{published: int64(x.Published), routed: int64(x.Routed)}
}

func connectionReading(c *broker.Connection) reading {
	received, sent := c.Bytes()
	return reading{bytesReceived: int64(received), bytesSent: int64(sent)}
}

func channelReading(ch channel) reading {
	return reading{published: int64(ch.Published), confirmed: int64(ch.Confirmed), deliveredOrGot: int64(ch.Delivered), acknowledged: int64(ch.Acknowledged)}
}

func churnReading(c broker.Churn) reading {
	return reading{
		connectionsCreated: int64(c.ConnectionsCreated), connectionsClosed: int64(c.ConnectionsClosed),
		channelsCreated: int64(c.ChannelsCreated), channelsClosed: int64(c.ChannelsClosed),
		queuesDeclared: int64(c.QueuesDeclared), queuesCreated: int64(c.QueuesCreated), queuesDeleted: int64(c.QueuesDeleted),
	}
}

type exchangeKey struct {
	vhost *broker.VHost
	name  string
}

type channelKey struct {
	connection *broker.Connection
	number     int
}

// sample is all readings at one time. It leaves out those that are all zeros,
// and shares with the sample before it those that have not changed.
type sample struct {
	at       time.Time
	readings map[any]*reading // By *Broker, *Queue, *VHost, *Connection, exchangeKey or channelKey.
}

// meter keeps the last two samples. The broker only counts, so a rate costs a message nothing.
type meter struct{ samples atomic.Pointer[[2]sample] } // The newer first.

// take adds a sample of the readings that each yields, and says when the next is due.
func (m *meter) take(each func(yield func(key any, r reading))) (pause time.Duration) {
	var last sample
	if samples := m.samples.Load(); samples != nil {
		last = samples[0]
	}
	next := sample{time.Now(), make(map[any]*reading, len(last.readings))}
	each(func(key any, r reading) {
		pause += pausePerReading
		if old := last.readings[key]; old != nil && *old == r {
			next.readings[key] = old
		} else if r != (reading{}) {
			next.readings[key] = new(r)
		}
	})
	if last.readings == nil {
		last = next
	}
	m.samples.Store(&[2]sample{next, last})
	return max(pause, sampleInterval)
}

func (a *API) keepSampling(pause time.Duration) {
	for {
		select {
		case <-a.stop:
			return
		case <-time.After(pause):
			pause = a.meter.take(a.readAll)
		}
	}
}

func (a *API) readAll(yield func(any, reading)) {
	yield(a.Broker, churnReading(a.Broker.Churn()))
	for _, v := range a.Broker.VHosts() {
		yield(v, vhostReading(v.Report()))
		for _, q := range v.Queues() {
			report := q.Report()
			yield(q, queueReading(&report))
		}
		for _, x := range v.Exchanges() {
			if x.Published > 0 {
				yield(exchangeKey{v, x.Name}, exchangeReading(&x))
			}
		}
	}
	for _, c := range a.Broker.Connections() {
		yield(c, connectionReading(c))
		for _, ch := range channelsOf(c) {
			if r := channelReading(ch); r != (reading{}) {
				yield(channelKey{c, ch.Number}, r)
			}
		}
	}
}

// trend is a reading now and at the last two samples.
type trend struct {
	readings [3]reading // The newest first.
	times    [3]time.Time
}

func (m *meter) trend(key any, now reading) (t trend) {
	t.readings[0], t.times[0] = now, time.Now()
	for i, s := range m.samples.Load() {
		if t.times[i+1] = s.at; s.readings[key] != nil {
			t.readings[i+1] = *s.readings[key]
		}
	}
	return t
}

func (t *trend) add(other trend) {
	for i := range t.readings {
		for f := range figureCount {
			t.readings[i][f] += other.readings[i][f]
		}
	}
}

func (t *trend) rate(f figure) perSecond {
	change := t.readings[0][f] - t.readings[2][f]
	if f >= published && change < 0 { // It has been deleted and made again.
		change = t.readings[0][f]
	}
	return perSecond(float64(change) / max(t.times[0].Sub(t.times[2]), time.Second).Seconds())
}

// history is the samples that a request for a chart gets.
func (t *trend) history(f figure) object {
	var samples []object
	var sum int64
	for i, at := range t.times {
		if i == 0 || !at.Equal(t.times[i-1]) {
			samples, sum = append(samples, object{{"sample", t.readings[i][f]}, {"timestamp", at.UnixMilli()}}), sum+t.readings[i][f]
		}
	}
	return object{{"rate", t.rate(f)}, {"samples", samples}, {"avg_rate", t.rate(f)}, {"avg", perSecond(sum) / perSecond(len(samples))}}
}
