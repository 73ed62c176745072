package openwire

import (
	"bytes"
	"compress/zlib"
	"io"
	"maps"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

// exceed checks that just so many of the commands that next makes are taken.
func (p *peer) exceed(room int, saying string, next func() wire.Command) {
	p.Helper()
	for range room - 1 {
		p.conn.Send(next())
	}
	p.must(p.call(next()))
	same(p.rig, "refusals within the limit", len(take[*wire.ConnectionError](p)), 0)
	p.refused(p.call(next()), saying)
}

func TestAConnectionHasOnlySoManyOfEachThing(t *testing.T) {
	run(t, func(r *rig) {
		p := r.connect()
		p.send(queue("q"), "browsed")
		p.exceed(maxBrowsers, "limit of 1024 browsers", func() wire.Command {
			info := p.consumerInfo(queue("q"), 0)
			info.Browser = true
			return info
		})
		p.exceed(maxWatchers, "limit of 1024 consumers of advisories", func() wire.Command {
			return p.consumerInfo(topic(AdvisoryPrefix+"TempQueue"), 1)
		})
		p.exceed(maxTransactions, "limit of 10000 open transactions", func() wire.Command {
			return &wire.TransactionInfo{TransactionID: p.local(), Operation: wire.TxBegin}
		})
		p.exceed(maxTransactions, "limit of 10000 open branches", func() wire.Command {
			id := wire.XATransactionID{FormatID: 1, GlobalTransactionID: strconv.FormatInt(p.next(), 10)}
			return &wire.TransactionInfo{TransactionID: id, Operation: wire.TxBegin}
		})
		p.send(queue("q"), "it goes on")
	})
}

func TestAConnectionHasOnlySoManyProducersAndConsumers(t *testing.T) {
	run(t, func(r *rig) {
		p := r.connect()
		c := r.server.clients[wire.ConnectionID{Value: p.id}]
		defer maps.DeleteFunc(c.producers, func(_ wire.ProducerID, p *wire.ProducerInfo) bool { return p == nil })
		for i := range int64(maxProducers - 1) {
			c.producers[wire.ProducerID{Value: i}] = nil // Only their number matters.
		}
		p.exceed(1, "limit of 100000 producers", func() wire.Command {
			return &wire.ProducerInfo{ProducerID: wire.ProducerID{ConnectionID: p.id, Value: p.next()}}
		})

		defer maps.DeleteFunc(c.consumers, func(_ wire.ConsumerID, r receiver) bool { return r == nil })
		for i := range int64(maxConsumers - 1) {
			c.consumers[wire.ConsumerID{Value: i}] = nil
		}
		p.exceed(1, "limit of 100000 consumers", func() wire.Command { return p.consumerInfo(queue("q"), 1) })
	})
}

func TestLongNamesAreRefused(t *testing.T) {
	run(t, func(r *rig) {
		r.refused(r.dial(usualOffer).login(strings.Repeat("i", maxIDBytes+1), "ann", "secret"), "from 1 to 1024 bytes")
		p, list := r.connect(), queue(strings.Repeat("q", maxListBytes+1))
		r.refused(p.call(p.text(list, "")), "at most 16384 bytes")
		r.refused(p.call(p.consumerInfo(list, 1)), "at most 16384 bytes")
		r.refused(p.call(&wire.ProducerInfo{ProducerID: p.producer(), Destination: list}), "at most 16384 bytes")
		r.refused(p.step(wire.XATransactionID{GlobalTransactionID: strings.Repeat("g", maxXIDBytes), BranchQualifier: "b"}, wire.TxBegin), "at most 512 bytes")
	})
}

func TestAStrangersLargeFrameIsRefusedWithItsReason(t *testing.T) {
	run(t, func(r *rig) {
		p := r.dial(usualOffer)
		p.post(p.text(queue("q"), strings.Repeat("x", 6*maxStrangerBytes)))
		refusals := take[*wire.ConnectionError](p)
		same(r, "refusals", len(refusals), 1)
		r.refused(refusals[0].Exception, "262144 bytes before the login")
		time.Sleep(closeTimeout)
		same(r, "closed", p.isClosed(), true)
	})
}

func TestNegotiationIsBoundedInSizeAndTime(t *testing.T) {
	run(t, func(r *rig) {
		offer := func(o wire.Offer) []byte { return wire.NewEncoder(wire.OpeningFormat(0)).Append(nil, o.Info()) }
		wordy := usualOffer
		wordy.ProviderName = strings.Repeat("n", 16<<10)
		for _, said := range [][]byte{offer(wordy), offer(usualOffer)[:20]} {
			socket := r.socket()
			go func() { _, _ = io.Copy(io.Discard, socket) }()
			go func() { _, _ = socket.Write(said) }()
		}
		time.Sleep(negotiationTimeout - time.Nanosecond)
		synctest.Wait()
		same(r, "connections before the deadline", r.server.Connections(), 1)
		time.Sleep(time.Nanosecond)
		synctest.Wait()
		same(r, "connections after it", r.server.Connections(), 0)
	})
}

func TestAConnectionThatNeverLogsInStaysOnlyWhileFewDo(t *testing.T) {
	run(t, func(r *rig) {
		unused, loggedIn := r.dial(usualOffer), r.connect()
		for range 1023 {
			defer r.server.lobby.enter(unused.socket.LocalAddr(), func(string) { r.Error("one of the first 1024 was closed") })()
		}
		time.Sleep(time.Second)
		surplus, prompt := r.dial(usualOffer), r.dial(usualOffer)
		time.Sleep(10*time.Second - time.Nanosecond)
		r.must(prompt.login("ID:prompt", "ann", "secret"))
		same(r, "refusals before the deadline", len(take[*wire.ConnectionError](surplus)), 0)
		time.Sleep(time.Nanosecond)
		refusals := take[*wire.ConnectionError](surplus)
		same(r, "refusals", len(refusals), 1)
		r.refused(refusals[0].Exception, "no login within 10s")

		time.Sleep(time.Minute)
		same(r, "closed", []bool{surplus.isClosed(), prompt.isClosed(), loggedIn.isClosed()}, []bool{true, false, false})
		r.must(unused.login("ID:late", "ann", "secret"))
		for range 2 { // The first takes the place of one that logged in, and the second of one that left.
			next := r.dial(usualOffer)
			time.Sleep(time.Minute)
			same(r, "closed with a place free", next.isClosed(), false)
			next.cut()
		}
	})
}

func TestUnusedConnectionsOfAllAddressesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l lobby
		var expelled atomic.Int32
		for i := range 10_001 {
			from := netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, byte(i)}), 1)
			l.enter(net.TCPAddrFromAddrPort(from), func(string) { expelled.Add(1) })
		}
		time.Sleep(loginTimeout)
		if synctest.Wait(); expelled.Load() != 1 {
			t.Errorf("%d were closed, want 1", expelled.Load())
		}
	})
}

func TestAProducerThatIgnoresItsHeldAnswersIsNoLongerRead(t *testing.T) {
	run(t, func(r *rig) {
		const each = 1 << 20
		p, body := r.connect(), make([]byte, each)
		for range 70 {
			m := p.text(queue("bounded"), "")
			m.Kind, m.Persistent, m.Content = wire.BytesMessage, false, body
			p.ask(m)
		}
		// The first fills the queue, and each has some bytes beside its body.
		if ready := r.broker.Stats().Ready; ready < 64 || ready > 65 {
			r.Errorf("the full queue took %d messages of 1 MiB, want 64 MiB more than fills it", ready)
		}
		p.cut()
	})
}

func TestABodyThatExpandsTooFarIsHandedOverCompressed(t *testing.T) {
	var packed bytes.Buffer
	packer, _ := zlib.NewWriterLevel(&packed, zlib.BestSpeed)
	_, _ = packer.Write(make([]byte, 64<<20+1))
	_ = packer.Close()
	w := sample()
	w.Kind, w.Compressed, w.Content = wire.ObjectMessage, true, packed.Bytes()
	n, err := stored(t, w).Neutral()
	if !bytes.Equal(n.Body, packed.Bytes()) || n.ContentEncoding != "deflate" || err == nil || !strings.Contains(err.Error(), "past 67108864 bytes") {
		t.Errorf("got %d bytes of %d, the encoding %q and %v", len(n.Body), packed.Len(), n.ContentEncoding, err)
	}
}

func TestTheMarksOfTheLongestAbsentGiveWay(t *testing.T) {
	for name, others := range map[string]struct{ count, marksEach int }{
		"too many connections": {10_000 - 1, 1},
		"too many marks":       {1, 1<<20 - 1},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				p, replays := r.connectAs("ID:f"), r.server.replays
				p.send(q, "marked")
				p.cut()
				leave := func(marks int) {
					replays.mu.Lock()
					defer replays.mu.Unlock()
					replays.add(absence{strconv.FormatInt(r.next(), 10), time.Now().UnixMilli(), marks})
				}
				for range others.count {
					leave(others.marksEach)
				}
				same(r, "marks at the limit", r.marks(), 1)
				leave(1)
				same(r, "marks past it", r.marks(), 0)
			})
		})
	}
}

func TestATimePastTenYearsIsCut(t *testing.T) {
	w := sample()
	w.Expiration, w.Properties = math.MaxInt64, wire.NewMap(message.Table{"x-delay": int64(math.MaxInt64)})
	if m := stored(t, w); m.TTL != broker.MaxMillis || m.Extra.DeliverAt != m.Time+1+broker.MaxMillis {
		t.Errorf("it lives for %d ms, and is due after %d", m.TTL, m.Extra.DeliverAt-m.Time)
	}
}
