package link

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestRedialsForEverWithBoundedPausesAndAQuietLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts []time.Time
		b := newBroker(t, 1, func(o *Options) {
			o.DialFailed = nil
			o.Dial = func(context.Context, string) (net.Conn, error) {
				attempts = append(attempts, time.Now())
				return nil, &net.OpError{Op: "dial", Source: &net.TCPAddr{Port: len(attempts)}, Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
			}
		})
		b.SetTargets([]Target{pipeTarget})
		time.Sleep(time.Hour)
		b.Close()
		var pauses []time.Duration
		for i, at := range attempts[1:] {
			pauses = append(pauses, at.Sub(attempts[i]))
		}
		late := pauses[20:]
		if pauses[0] > 2*FirstRedialPause || slices.Max(pauses) > MaxRedialPause || time.Since(attempts[len(pauses)]) > MaxRedialPause {
			t.Errorf("the first pause is %v, the longest %v, the last attempt %v ago", pauses[0], slices.Max(pauses), time.Since(attempts[len(pauses)]))
		}
		if slices.Min(late) < MaxRedialPause/2 || slices.Min(late) == slices.Max(late) {
			t.Errorf("late pauses run from %v to %v", slices.Min(late), slices.Max(late))
		}
		if log := b.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, "cannot connect: connection refused") {
			t.Errorf("the log is %.500q", log)
		}
	})
}

func TestFlappingLinkBacksOffAndDoesNotFloodTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBroker(t, 1, overPipe(afterHandshake(func(net.Conn) {})))
		b.SetTargets([]Target{pipeTarget})
		time.Sleep(10 * time.Minute)
		b.Close()
		if links, lines := len(b.opened), strings.Count(b.log.String(), "\n"); links < 300 || links > 500 || lines > 30 {
			t.Errorf("%d links and %d lines of log in ten minutes", links, lines)
		}
	})
}

func TestNameThatResolvesLateIsLinkedAndThenRedialledPromptly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		peer, resolves := newBroker(t, 2), time.Now().Add(30*time.Second)
		b := newBroker(t, 1, overPipe(peer.servePipe), func(o *Options) {
			pipe := o.Dial
			o.Dial = func(ctx context.Context, address string) (net.Conn, error) {
				if time.Now().Before(resolves) {
					return nil, &net.DNSError{Name: "peer", IsNotFound: true}
				}
				return pipe(ctx, address)
			}
		})
		b.SetTargets([]Target{pipeTarget})
		wantText(t, await(t, b.failed), "the name peer does not resolve")
		first := await(t, b.opened)
		time.Sleep(steadyAfter)
		await(t, peer.opened).Close(errors.New("restarting"))
		closed := time.Now()
		if second := await(t, b.opened); second.ID == first.ID || time.Since(closed) > 2*FirstRedialPause {
			t.Errorf("link %x followed link %x after %v", second.ID, first.ID, time.Since(closed))
		}
	})
}

func TestSetTargetsDisturbsOnlyWhatChanged(t *testing.T) {
	a, b := newBroker(t, 1), newBroker(t, 2)
	base := b.listenTLS(t, time.Hour)
	target := func(key string) Target {
		fresh := base
		fresh.Key, fresh.TLS = key, base.TLS.Clone()
		fresh.TLS.RootCAs = base.TLS.RootCAs.Clone()
		return fresh
	}
	opened := func(count int) map[string]*session {
		sessions := map[string]*session{}
		for range count {
			s := await(t, a.opened)
			sessions[s.Key] = s
		}
		return sessions
	}
	a.SetTargets([]Target{target("kept"), target("changed"), target("removed")})
	before := opened(3)

	changed := target("changed")
	changed.TLS.ServerName = "127.0.0.1"
	a.SetTargets([]Target{target("kept"), changed, target("added")})
	after := opened(2)
	if after["changed"] == nil || after["added"] == nil || len(before["changed"].closed) != 1 {
		t.Fatalf("opened %v; the changed link had closed: %t", after, len(before["changed"].closed) == 1)
	}
	if err := await(t, before["removed"].closed); !errors.Is(err, ErrReconfigured) {
		t.Errorf("the removed link closed with %v", err)
	}
	must(t, before["kept"].Err())

	a.Close()
	if len(before["kept"].closed) != 1 || len(a.opened) != 0 || len(a.diallers) != 0 {
		t.Errorf("after Close: %d more links, %d diallers", len(a.opened), len(a.diallers))
	}
}

func TestCloseDoesNotWaitForAHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBroker(t, 1, overPipe(onlyRead))
		b.SetTargets([]Target{pipeTarget})
		synctest.Wait()
		start := time.Now()
		b.Close()
		if took := time.Since(start); took != 0 || len(b.failed) > 0 {
			t.Errorf("Close took %v, and %d failures were reported", took, len(b.failed))
		}
	})
}
