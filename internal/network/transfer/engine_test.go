package transfer

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

// pair returns a source with an open lane to a target, and a third broker.
func pair(d Destination, timeout time.Duration) (r *rig, source, target, other *end) {
	r = newRig(3, timeout)
	r.ends[1].SetTargets(1, d, []Peer{2})
	r.run()
	return r, r.ends[1], r.ends[2], r.ends[3]
}

func wantReceived(t *testing.T, e *end, want string) {
	t.Helper()
	if got := e.received(); got != want {
		t.Fatalf("broker %d received %.100q, want %.100q", e.self, got, want)
	}
}

func TestALostAcknowledgementRepeatsNothing(t *testing.T) {
	r, source, target, _ := pair(toQueue, -1)
	target.mute = true
	source.publish("a", "b")
	target.mute = false
	source.routes[2] += "another way"
	source.RoutesChanged()
	r.run()
	source.publish("c")
	if wantReceived(t, target, "a b c"); source.Stats().Sent != 3 {
		t.Errorf("the source has %+v, want 3 acknowledged", source.Stats())
	}
}

func TestFramesDelayedOnAnOldPathChangeNothing(t *testing.T) {
	for _, closed := range []bool{false, true} {
		r, source, target, _ := pair(toQueue, -1)
		source.mute = true
		source.publish("a")
		source.routes[2] += "slow" // An Open that is overtaken too.
		source.RoutesChanged()
		r.run()
		source.mute = false
		source.routes[2] += "fast"
		source.RoutesChanged()
		if closed {
			source.SetTargets(1, toQueue, nil)
		}
		r.run()
		r.pending = source.held
		r.run()
		wantReceived(t, target, "a")
		if got, want := target.Stats().Inbound, source.Stats().Outbound; got != want || closed != (want == 0) {
			t.Errorf("closed %t: the target has %d lanes and the source %d", closed, got, want)
		}
	}
}

func TestMessagesInDoubtGoElsewhereOnlyAfterTheTimeout(t *testing.T) {
	for _, tc := range []struct {
		name            string
		timeout, waited time.Duration
		elsewhere       []Peer
		want            string
		inDoubt         int
	}{
		{"they wait until the timeout", time.Minute, time.Minute - 1, []Peer{3}, "", 1},
		{"then they go, flagged", time.Minute, time.Minute, []Peer{3}, "a*", 0},
		{"they stay if nobody else can take them", time.Minute, time.Hour, nil, "", 1},
		{"never means never", -1, 1000 * time.Hour, []Peer{3}, "", 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r, source, target, other := pair(toQueue, tc.timeout)
			target.mute = true
			source.publish("a")
			delete(source.routes, 2)
			source.RoutesChanged()
			source.SetTargets(1, toQueue, tc.elsewhere)
			r.run()
			r.pass(tc.waited)
			if wantReceived(t, other, tc.want); source.Stats().InDoubt != tc.inDoubt {
				t.Errorf("%d in doubt, want %d", source.Stats().InDoubt, tc.inDoubt)
			}
		})
	}
}

func TestUnsentMessagesGoElsewhereAtOnceAndUnflagged(t *testing.T) {
	r, source, _, other := pair(toQueue, -1)
	source.queue = []Entry{{Message: text("a"), Stored: true}}
	source.Filled(source.outbound.Keys()[0])
	source.Flush() // The hand-over's commit is in flight.
	delete(source.routes, 2)
	source.RoutesChanged()
	source.SetTargets(1, toQueue, []Peer{3})
	r.run()
	r.pass(TickInterval)
	wantReceived(t, other, "a")
}

// refusedUnwanted returns a lane that holds "a", which its target cannot store and no longer asks for. "b" waits behind.
func refusedUnwanted() (r *rig, source, target, other *end) {
	r, source, target, other = pair(toQueue, -1)
	target.failure = errors.New("disk is full")
	source.publish("a")
	source.SetTargets(1, toQueue, nil)
	source.publish("b")
	r.pass(maxRetry)
	r.pass(TickInterval)
	return r, source, target, other
}

func TestAFullDiskBetweenTwoConsumersKeepsTheOrder(t *testing.T) {
	r, source, target, _ := refusedUnwanted()
	target.failure = nil
	source.SetTargets(1, toQueue, []Peer{2})
	r.pass(maxRetry)
	wantReceived(t, target, "a b")
}

func TestWhatAFullDiskRefusesGoesToAnotherTaker(t *testing.T) {
	r, source, _, other := refusedUnwanted()
	source.SetTargets(1, toQueue, []Peer{3})
	r.run()
	r.pass(maxRetry)
	wantReceived(t, other, "b a")
}

func TestMessagesForAQueueThatHasGoneReturnToTheirOwn(t *testing.T) {
	r, source, target, _ := refusedUnwanted()
	target.gone = true
	r.pass(maxRetry)
	if len(source.queue) != 2 || source.Stats().Outbound != 0 {
		t.Errorf("the queue has %d messages and %d lanes, want 2 and none", len(source.queue), source.Stats().Outbound)
	}
}

func TestADeadTargetHoldsOneWindowAndStarvesNoOtherLane(t *testing.T) {
	const dead = 2 * sharedWindowBytes / windowBytes
	r := newRig(dead+2, -1)
	source, live := r.ends[1], r.ends[dead+2]
	big := strings.Repeat("x", 256<<10)
	for peer := Peer(2); peer <= dead+1; peer++ {
		source.SetTargets(SourceID(peer), toQueue, []Peer{peer})
		r.run()
		r.ends[peer].mute = true
	}
	source.publish(slices.Repeat([]string{big}, 1000)...)
	if taken := (1000 - len(source.queue)) * len(big); taken == 0 || taken > 2*sharedWindowBytes {
		t.Errorf("%d bytes are in flight, with a shared window of %d", taken, sharedWindowBytes)
	}
	waiting := len(source.queue)
	source.SetTargets(1, toQueue, []Peer{live.self})
	if r.run(); len(live.inbox) != waiting {
		t.Errorf("the live target got %d of %d messages", len(live.inbox), waiting)
	}
}

func TestAMessageLargerThanAWindowCrossesInPieces(t *testing.T) {
	_, source, target, _ := pair(toQueue, -1)
	huge := strings.Repeat("0123456789", windowBytes/9)
	source.publish("a", huge, "b")
	if wantReceived(t, target, "a "+huge+" b"); source.largest > MaxFrameBytes {
		t.Errorf("a frame has %d bytes, limit %d", source.largest, MaxFrameBytes)
	}
}

func TestARequestWaitsForTheNewsOfItsReplyQueue(t *testing.T) {
	r, source, target, _ := pair(toQueue, -1)
	target.heard = false
	source.publish("ask", "behind")
	r.pass(maxNewsWait - 1)
	wantReceived(t, target, "")
	target.heard = true
	target.NewsCame()
	r.run()
	wantReceived(t, target, "ask behind")

	target.heard = false
	source.publish("ask-in-vain")
	r.pass(maxNewsWait)
	wantReceived(t, target, "ask behind ask-in-vain")
}

func TestAPullTakesTheConsumersRoomPlusWhatTheyTookLately(t *testing.T) {
	pull := Destination{Way: Pull, VHost: "/", Name: "q"}
	r, source, target, _ := pair(pull, -1)
	source.publish(slices.Repeat([]string{"m"}, 1000)...)
	for _, step := range []struct {
		name string
		room Room
		wait int // Ticks.
		want int
	}{
		{"nothing without a consumer", Room{}, 0, 0},
		{"a new consumer's prefetch", Room{Consumers: 1, Free: 10}, 0, 10},
		{"as much again as it took", Room{Consumers: 1, Delivered: 10}, 0, 20},
		{"no more once it has stalled", Room{Consumers: 1, Delivered: 10}, 3, 20},
		{"no more than the queue's limit", Room{Consumers: 1, Delivered: 500, Ready: 997}, 0, 20},
	} {
		for range step.wait {
			r.pass(TickInterval)
		}
		target.room, target.room.Space = step.room, 1000-step.room.Ready
		target.RoomChanged(pull)
		if r.run(); len(target.inbox) != step.want {
			t.Fatalf("%s: %d messages have come, want %d", step.name, len(target.inbox), step.want)
		}
	}
}

func TestAnIdleLaneIsSilentWhileLocalConsumersWork(t *testing.T) {
	pull := Destination{Way: Pull, VHost: "/", Name: "q"}
	r, _, target, _ := pair(pull, -1)
	before := r.frames
	for i := range 10_000 {
		target.room.Consumers, target.room.Free, target.room.Delivered = 1, i%2, uint64(i/2)
		target.RoomChanged(pull)
		r.run()
	}
	if frames := r.frames - before; frames > 20 {
		t.Errorf("5,000 local deliveries cost %d frames", frames)
	}
}

func TestATargetForgetsALaneThatItsSourceLost(t *testing.T) {
	r, source, target, _ := pair(toQueue, -1)
	source.publish("a")
	source.Engine = New(source.opts)
	back := target.routes[1]
	delete(target.routes, 1)
	target.RoutesChanged()
	if r.pass(time.Hour); target.Stats().Inbound != 1 {
		t.Fatal("the lane was forgotten while its source might still resend")
	}
	target.routes[1] = back
	if r.pass(probeInterval); target.Stats().Inbound != 0 {
		t.Error("the lane outlived its source's word that it is gone")
	}
}

// FuzzReceive gives one frame to each end of a lane that has a message in flight.
func FuzzReceive(f *testing.F) {
	entries := []Entry{{Message: text("b"), Number: 3, Deliveries: 2, Redelivered: true, Stored: true}}
	f.Add(byte(kindData), appendData(nil, 2, 5, []News{{1, 1}}, entries))
	f.Add(byte(kindPiece), appendData([]byte{1}, 2, 4, nil, entries))
	for _, k := range []kind{kindOpen, kindClose, kindOpened, kindRefused, kindAck, kindProbe} {
		f.Add(byte(k), control{life: 1, acked: 2, next: 2, limit: 9, weight: 1, reason: "why", wants: []Want{{"a = 1", 2, true}}}.appendTo(nil))
	}
	f.Fuzz(func(t *testing.T, k byte, body []byte) {
		r, source, target, _ := pair(toQueue, 0)
		target.mute = true
		source.publish("a")
		lane := source.outbound.Values()[0]
		frame := append(head{kind(k), lane.ID, lane.token}.appendTo(nil), body...)
		source.mute = true // Whatever the two make of it, they are not to argue about it.
		atTarget, atSource := target.Receive(1, target.routes[1], toQueue, frame), source.Receive(2, source.routes[2], toQueue, frame)
		r.run()
		r.pass(time.Minute)
		if atTarget != nil && len(target.inbox) != 1 {
			t.Errorf("a frame was rejected with %v, and yet delivered %q", atTarget, target.received())
		}
		if atSource != nil && source.Stats().Sent != 0 {
			t.Errorf("a frame was rejected with %v, and yet acknowledged a message", atSource)
		}
	})
}
