package link

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/transport"
)

// leading makes a broker a cell's leader, whose commits take some time and then succeed or fail.
func leading(term uint64, commit time.Duration, succeeds bool) func(*Options) {
	return func(o *Options) {
		o.Term = term
		o.Leads = func(ctx context.Context) bool {
			select {
			case <-time.After(commit):
				return succeeds
			case <-ctx.Done():
				return false
			}
		}
	}
}

func TestACellsNextLeaderIsToldFromACopy(t *testing.T) {
	for _, tc := range []struct {
		name    string
		commit  time.Duration // Of the earlier leader.
		isCopy  bool
		entered bool
	}{
		{name: "the last leader knows that it is deposed", entered: true},
		{name: "the last leader is cut off from its cell", commit: time.Hour, entered: true},
		{name: "a copy of a cell", commit: successorWait / 2, isCopy: true},
		{name: "a copy of a slow cell", commit: echoTimeout / 2, isCopy: true, entered: true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				neighbour := newBroker(t, 1)
				earlier := newBroker(t, 2, overPipe(neighbour.servePipe), leading(3, tc.commit, tc.isCopy))
				earlier.SetTargets([]Target{pipeTarget})
				old := await(t, neighbour.opened)
				time.Sleep(time.Second)
				later := newBroker(t, 2, overPipe(neighbour.servePipe), leading(4, 0, true))
				later.SetTargets([]Target{pipeTarget})

				time.Sleep(successorWait)
				synctest.Wait()
				if entered := len(neighbour.opened) == 1; entered != tc.entered {
					t.Errorf("the later one was let in: %v", entered)
				}
				time.Sleep(echoTimeout)
				if later.withdrawn.Load() != tc.isCopy || earlier.withdrawn.Load() {
					t.Errorf("withdrawn: the earlier %v, the later %v", earlier.withdrawn.Load(), later.withdrawn.Load())
				}
				if stays := old.Err() == nil; stays != tc.isCopy {
					t.Errorf("the earlier one's link has ended with %v", old.Err())
				}
			})
		})
	}
}

func TestLeadersOfOneCellThatMeetBothStay(t *testing.T) {
	for _, deposedStartedFirst := range []bool{true, false} { // By its own clock.
		synctest.Test(t, func(t *testing.T) {
			var deposed, successor *broker
			for _, isDeposed := range []bool{deposedStartedFirst, !deposedStartedFirst} {
				if time.Sleep(time.Second); isDeposed {
					deposed = newBroker(t, 2, leading(3, 0, false))
				} else {
					successor = newBroker(t, 2, overPipe(func(socket net.Conn) { deposed.servePipe(socket) }), leading(4, 0, true))
				}
			}
			successor.SetTargets([]Target{pipeTarget})
			await(t, successor.failed)
			synctest.Wait()
			if deposed.withdrawn.Load() || successor.withdrawn.Load() {
				t.Errorf("withdrawn: the deposed %v, its successor %v", deposed.withdrawn.Load(), successor.withdrawn.Load())
			}
		})
	}
}

func TestAProbeOfTheNextLeaderEndsTheLinkToTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reached atomic.Pointer[broker]
		reached.Store(newBroker(t, 2, leading(3, time.Hour, false)))
		a := newBroker(t, 1, overPipe(func(socket net.Conn) { reached.Load().servePipe(socket) }))
		a.SetTargets([]Target{pipeTarget})
		old := await(t, a.opened)
		reached.Store(newBroker(t, 2, leading(4, 0, true)))
		began := time.Now()
		_, err := a.Probe(t.Context(), pipeTarget)
		must(t, err)
		wantText(t, await(t, old.closed).Error(), "has become its leader")
		if took := time.Since(began); took != echoTimeout {
			t.Errorf("it took %v", took)
		}
	})
}

func TestAnAddressThatFellSilentIsTriedAfterItsStandbys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dialled := make(chan string, 100)
		a := newBroker(t, 1, overPipe(afterHandshake(onlyRead)), func(o *Options) {
			dial := o.Dial
			o.Dial = func(ctx context.Context, address string) (net.Conn, error) {
				dialled <- address
				return dial(ctx, address)
			}
		})
		a.SetTargets([]Target{{Address: "first:1", Standby: []string{"second:1", "third:1"}}})
		for _, want := range []string{"first:1", "second:1", "first:1"} {
			wantText(t, await(t, dialled), want)
		}
	})
}

func TestANodeWithNoBrokerSaysWhy(t *testing.T) {
	a := newBroker(t, 1)
	a.SetTargets([]Target{listen(t, transport.Options{Protocols: []transport.Protocol{Refusing("the cell has no leader")}})})
	wantText(t, await(t, a.failed), "refused: the cell has no leader")
}
