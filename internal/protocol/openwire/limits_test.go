package openwire

import (
	"io"
	"maps"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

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
