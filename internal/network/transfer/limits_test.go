package transfer

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestALaneHasOnlySoManyMessagesInFlight(t *testing.T) {
	const limit, more = 32_768, 10
	r, source, target, _ := pair(toQueue, -1)
	target.mute = true
	source.publish(slices.Repeat([]string{"x"}, limit+more)...)
	if len(target.inbox) != limit || len(source.queue) != more {
		t.Errorf("with no answer, %d crossed and %d wait", len(target.inbox), len(source.queue))
	}
	target.mute, r.pending = false, target.held
	if r.run(); len(target.inbox) != limit+more {
		t.Errorf("with the answers, %d crossed", len(target.inbox))
	}
}

func TestBusyLanesShareWhatABrokerHasInFlight(t *testing.T) {
	const lanes = 8
	for _, tc := range []struct {
		name            string
		eachBytes, each int
	}{
		{"in equal parts", 1 << 20, 32 / lanes},
		{"but each may send one message", 5 << 20, 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRig(1+lanes, -1)
			source := r.ends[1]
			for peer := Peer(2); peer <= 1+lanes; peer++ {
				source.SetTargets(SourceID(peer), toQueue, []Peer{peer})
				r.run()
				r.ends[peer].mute = true
			}
			for _, id := range source.outbound.Keys() {
				source.queue = append(source.queue, Entry{Message: text("makes it busy")})
				source.Filled(id)
				r.run()
			}
			source.publish(slices.Repeat([]string{strings.Repeat("x", tc.eachBytes)}, 100)...)
			for peer := Peer(2); peer <= 1+lanes; peer++ {
				if got := len(r.ends[peer].inbox) - 1; got != tc.each {
					t.Errorf("broker %d was sent %d messages, want %d", peer, got, tc.each)
				}
			}
		})
	}
}

func TestAGetWaitsOnlySoLongForAMessageThatWasPromised(t *testing.T) {
	pull := Destination{Way: Pull, VHost: "/", Name: "q"}
	r, source, target, _ := pair(pull, -1)
	over := false
	target.Fetch(pull, source.self, "", func() { over = true })
	r.pass(2*time.Second - time.Nanosecond)
	early := over
	if r.pass(time.Nanosecond); early || !over {
		t.Errorf("it was over before 2 s: %v, and at 2 s: %v", early, over)
	}
}
