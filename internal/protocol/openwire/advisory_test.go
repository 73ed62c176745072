package openwire

import (
	"fmt"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

var temporaries = topic(AdvisoryPrefix + "TempQueue," + AdvisoryPrefix + "TempTopic")

func temporary(name string) wire.Destination {
	return wire.Destination{Kind: wire.TempQueue, Name: name}
}

// told checks what has been delivered, each in a few words.
func (p *peer) told(want ...string) []*wire.MessageDispatch {
	p.Helper()
	var got []string
	deliveries := take[*wire.MessageDispatch](p)
	for _, d := range deliveries {
		words := d.Message.Kind.String()
		switch info := d.Message.DataStructure.(type) {
		case nil:
		case *wire.DestinationInfo:
			words = "+-"[info.Operation:][:1] + info.Destination.Name
		case *wire.ConnectionInfo:
			words = info.ConnectionID.Value + info.Password
		default:
			words = info.Type().String()
		}
		for _, counter := range []string{"consumerCount", "producerCount"} {
			if n := property(d, counter); n != nil {
				words += fmt.Sprint(":", n)
			}
		}
		got = append(got, words)
	}
	same(p.rig, "advisories", got, want)
	return deliveries
}

func TestAdvisoriesTellWhatExistsAndThenWhatChanges(t *testing.T) {
	run(t, func(r *rig) {
		p := r.connectAs("ID:p")
		p.consume(q, 1)
		r.must(p.call(&wire.ProducerInfo{ProducerID: p.producer(), Destination: q}))
		watchers := map[string]*peer{}
		for _, name := range []string{"Queue", "Consumer.>", "Producer.Queue.q", "Connection"} {
			watchers[name] = r.connectAs("ID:" + name[:3] + name[len(name)-1:])
			watchers[name].consume(topic(AdvisoryPrefix+name), 100)
		}
		p.consume(queue("q,other"), 1)
		p.cut()
		watchers["Queue"].told("+q", "+other")
		same(r, "consumer advisories", len(take[*wire.MessageDispatch](watchers["Consumer.>"])), 6)
		watchers["Producer.Queue.q"].told("ProducerInfo:1", "RemoveInfo:0")
		watchers["Connection"].told("ID:p", "ID:Quee", "ID:Con>", "ID:Proq", "ID:Conn", "RemoveInfo")
	})
}

func TestAStalledWatcherKeepsNoHistory(t *testing.T) {
	run(t, func(r *rig) {
		p, stalled := r.connect(), r.connect()
		stalled.consume(temporaries, 1)
		change := func(name string, operation byte) {
			r.must(p.call(&wire.DestinationInfo{Destination: temporary(name), Operation: operation}))
		}
		change("first", wire.AddDestination)
		d := stalled.told("+first")
		change("first", wire.RemoveDestination)
		for i := range 200 {
			change(fmt.Sprint(i), wire.AddDestination)
			change(fmt.Sprint(i), wire.RemoveDestination)
		}
		change("last", wire.AddDestination)
		stalled.post(&wire.ConsumerControl{ConsumerID: d[0].ConsumerID, Prefetch: 1000})
		stalled.told("-first", "+last")
	})
}

func TestATemporaryDestinationIsAnnouncedBeforeAMessageThatNamesIt(t *testing.T) {
	run(t, func(r *rig) {
		p, server := r.connect(), r.connect()
		server.consume(temporaries, 1)
		server.consume(q, 10)
		for _, name := range []string{"fills the window", "waiting"} {
			r.must(p.call(&wire.DestinationInfo{Destination: temporary(name)}))
		}
		for _, name := range []string{"waiting", "waiting", "gone"} {
			m := p.text(q, "")
			m.ReplyTo = temporary(name)
			r.must(p.call(m))
		}
		server.told("+fills the window", "+waiting", "TextMessage", "TextMessage", "TextMessage")
	})
}

func TestAMessageVouchesForItsReplyAddressWhileTheFeedIsBehind(t *testing.T) {
	run(t, func(r *rig) {
		p, server, gate := r.connect(), r.connect(), make(chan struct{})
		server.consume(temporaries, 10)
		server.consume(q, 10)
		other, err := r.server.opts.Destinations.Connect(destination.DefaultVHost, nil)
		r.must(err)
		defer other.Close()
		other.Watch(func(e destination.Event) {
			if e.Address.Name == "stall" {
				<-gate
			}
		})
		r.must(other.Create(AddressOf(queue("stall"))))
		r.must(other.Create(AddressOf(temporary("new"))))
		for _, name := range []string{"new", "gone"} {
			m := p.text(q, "")
			m.ReplyTo = temporary(name)
			r.must(p.call(m))
		}
		server.told("+new", "TextMessage", "+gone", "TextMessage")
		close(gate)
		time.Sleep(hearsayPeriod)
		server.told("-gone")
	})
}
