package transport

import (
	"errors"
	"io"
	"net"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// testLease is in doubt while doubt is set, and then does as verdict says.
type testLease struct {
	doubt   atomic.Bool
	asked   chan struct{}
	verdict chan bool
	lost    chan struct{}
}

func newTestFence() (*Fence, *testLease) {
	l := &testLease{asked: make(chan struct{}, 8), verdict: make(chan bool), lost: make(chan struct{})}
	return NewFence(l, func() string { return "why" }), l
}

func (l *testLease) Holds() bool { return !l.doubt.Load() }

func (l *testLease) Lost() <-chan struct{} { return l.lost }

func (l *testLease) Hold() bool {
	l.asked <- struct{}{}
	return <-l.verdict
}

func bye(reason string) []byte { return []byte("bye:" + reason) }

func TestAFenceLetsOutOnlyWhatItsLeaseCovers(t *testing.T) {
	for name, write := range map[string]func(net.Conn, string) error{
		"directly": func(conn net.Conn, text string) error {
			_, err := io.WriteString(conn, text)
			return err
		},
		"in one piece": func(conn net.Conn, text string) error {
			out := NewOutbound(conn, nil)
			out.Send([]byte(text))
			return out.Wait()
		},
		"in a vector": func(conn net.Conn, text string) error {
			out := NewOutbound(conn, nil)
			out.End(out.Share(append(out.Begin(1), text[0]), []byte(text[1:])))
			return out.Wait()
		},
	} {
		t.Run(name, func(t *testing.T) {
			ours, theirs := socketPair(t)
			fence, lease := newTestFence()
			errs := make(chan error, 3)
			go fence.Serve(ours, func(conn net.Conn) {
				SetFarewell(conn, bye)
				errs <- write(conn, "held,")
				lease.doubt.Store(true)
				errs <- write(conn, "renewed,")
				errs <- write(conn, "lost,")
			})
			for _, verdict := range []bool{true, false} {
				<-lease.asked
				lease.verdict <- verdict
			}
			if got, err := io.ReadAll(theirs); string(got) != "held,renewed,bye:why" || err != nil {
				t.Errorf("the peer read %q, %v", got, err)
			}
			if held, renewed, lost := <-errs, <-errs, <-errs; held != nil || renewed != nil || !errors.Is(lost, ErrFenced) {
				t.Errorf("the writes returned %v, %v and %v", held, renewed, lost)
			}
		})
	}
}

func TestACutEndsReadsForGoodAndClosesLaterConnections(t *testing.T) {
	ours, theirs := socketPair(t)
	fence, _ := newTestFence()
	conn := fence.Wrap(ours)
	var in Inbound
	defer in.Release()
	go fence.Cut()
	if err := in.Fill(conn); err == nil {
		t.Error("a read went on")
	}
	if err := conn.SetDeadline(time.Time{}); !errors.Is(err, ErrFenced) {
		t.Errorf("a new deadline: %v", err)
	}
	late, lateTheirs := socketPair(t)
	fence.Wrap(late)
	for _, peer := range []net.Conn{theirs, lateTheirs} {
		if got, err := io.ReadAll(peer); len(got) > 0 || err != nil {
			t.Errorf("the peer read %q, %v", got, err)
		}
	}
}

func TestAProtocolThatLeavesDuringTheCutStillSaysFarewell(t *testing.T) {
	ours, theirs := socketPair(t)
	ready, dismissed, leaving := make(chan struct{}), make(chan struct{}), make(chan struct{})
	fence := NewFence(new(testLease), func() string {
		close(dismissed)
		<-leaving
		for range 1000 { // Its turn to close the connection, if it could.
			runtime.Gosched()
		}
		return "why"
	})
	go fence.Serve(ours, func(conn net.Conn) {
		SetFarewell(conn, bye)
		close(ready)
		<-dismissed
		close(leaving)
	})
	<-ready
	fence.Cut()
	if got, err := io.ReadAll(theirs); string(got) != "bye:why" || err != nil {
		t.Errorf("the peer read %q, %v", got, err)
	}
}

func TestAProtocolThatLeavesBeforeTheCutStillSaysFarewell(t *testing.T) {
	ours, theirs := socketPair(t)
	fence, lease := newTestFence()
	go fence.Serve(ours, func(conn net.Conn) {
		SetFarewell(conn, bye)
		close(lease.lost)
	})
	if got, err := io.ReadAll(theirs); string(got) != "bye:why" || err != nil {
		t.Errorf("the peer read %q, %v", got, err)
	}
}

func TestNoFarewellFollowsPartOfAFrame(t *testing.T) {
	ours, theirs := net.Pipe()
	fence, _ := newTestFence()
	go fence.Serve(ours, func(conn net.Conn) {
		SetFarewell(conn, bye)
		_, _ = io.WriteString(conn, "frame")
	})
	if _, err := theirs.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	fence.Cut()
	if got, _ := io.ReadAll(theirs); strings.Contains(string(got), "bye") && !strings.HasPrefix(string(got), "rame") {
		t.Errorf("the peer read %q", got)
	}
}

func TestAnIdleFencedSocketHoldsNoBuffer(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("sockets are not polled there")
	}
	ours, theirs := socketPair(t)
	fence, _ := newTestFence()
	var in Inbound
	defer in.Release()
	_, _ = theirs.Write([]byte("x"))
	if err := in.Fill(fence.Wrap(ours)); err != nil || in.idle != nil {
		t.Errorf("the socket was not polled: %v", err)
	}
}
