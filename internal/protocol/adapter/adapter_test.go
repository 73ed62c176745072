package adapter

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/transport"
)

var errOperator = errors.New("closed by an operator")

// pipe returns the server's end of a connection, and what its client has read by the time that is closed.
func pipe(t *testing.T) (socket net.Conn, heard func() string) {
	client, socket := net.Pipe()
	t.Cleanup(func() { _ = socket.Close() })
	read := make(chan []byte, 1)
	go func() {
		all, _ := io.ReadAll(client)
		read <- all
	}()
	return socket, func() string {
		_ = socket.Close()
		return string(<-read)
	}
}

func TestALinesReadEndsInTimeAndLeavesRoomForLastWords(t *testing.T) {
	const login, beat = 10 * time.Second, time.Minute
	for _, tc := range []struct {
		name  string
		then  func(l *Line, shutDown func()) error
		lasts time.Duration
	}{
		{"a stranger has the time of a login", func(*Line, func()) error { return nil }, login},
		{"one who is admitted has two heartbeats", func(l *Line, _ func()) error { return l.Admit(0, beat) }, 2 * beat},
		{"an abort ends it", func(l *Line, _ func()) error {
			time.AfterFunc(time.Hour, func() { l.Abort(errOperator) })
			return l.Admit(0, 0)
		}, time.Hour},
		{"so does a shutdown", func(l *Line, shutDown func()) error {
			time.AfterFunc(time.Hour, shutDown)
			return l.Admit(0, 0)
		}, time.Hour},
		{"admitting does not undo an abort", func(l *Line, _ func()) error {
			l.Abort(errOperator)
			synctest.Wait()
			return l.Admit(0, 0)
		}, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, shutDown := context.WithCancel(t.Context())
				defer shutDown()
				socket, heard := pipe(t)
				var l Line
				l.Open(ctx, socket, LineOptions{})
				defer l.Release()
				began := time.Now()
				if l.StartReading(login) == nil && tc.then(&l, shutDown) == nil && l.Fill() == nil {
					t.Fatal("it read what nobody sent")
				}
				lasted := time.Since(began)
				l.StopReading()
				l.Pulse.Stop()
				l.Out.End(append(l.Out.Begin(3), "bye"...))
				l.HangUp()
				if got := heard(); lasted != tc.lasts || got != "bye" {
					t.Errorf("it lasted %v and said %q, want %v and bye", lasted, got, tc.lasts)
				}
			})
		})
	}
}

func TestARequestLineEndsWhenIdleAndReportsOnlyFaults(t *testing.T) {
	for _, tc := range []struct {
		name, opening string
		then          func(*RequestLine)
		lasts         time.Duration
		fault         error
	}{
		{name: "it falls idle", then: func(*RequestLine) {}, lasts: time.Minute},
		{name: "a new allowance counts at once", then: func(l *RequestLine) { l.Allow(time.Hour) }, lasts: time.Hour},
		{name: "the same one is renewed after a while", then: func(l *RequestLine) {
			time.Sleep(2 * renewalPeriod)
			l.Allow(time.Minute)
		}, lasts: time.Minute + 2*renewalPeriod},
		{name: "an allowance does not undo an abort", then: func(l *RequestLine) {
			l.Abort(errOperator)
			synctest.Wait()
			l.Allow(time.Hour)
		}, fault: errOperator},
		{name: "TLS is named", opening: "\x16\x03\x01", then: func(*RequestLine) {}, fault: errTLS},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var opening transport.Opening
				copy(opening[:], tc.opening)
				socket, _ := pipe(t)
				var l RequestLine
				l.Open(t.Context(), socket)
				began := time.Now()
				l.StartReading(opening)
				l.Allow(time.Minute)
				tc.then(&l)
				err := l.In.Fill(socket)
				l.Abort(err)
				if lasted, fault := time.Since(began), l.Release(); !errors.Is(err, os.ErrDeadlineExceeded) || lasted != tc.lasts || !errors.Is(fault, tc.fault) {
					t.Errorf("the read ended with %v after %v, and the fault is %v; want a timeout after %v, and %v", err, lasted, fault, tc.lasts, tc.fault)
				}
			})
		})
	}
}

func TestClientsCannotFloodTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		w := NewWarnings(slog.New(slog.NewTextHandler(&log, nil)), "protocol", "p")
		for _, want := range []int{warningsAtOnce, warningsPerSecond} {
			for range 2 * warningsAtOnce {
				w.Warn("refused", "user", "ann")
			}
			if got := strings.Count(log.String(), "user=ann protocol=p\n"); got != want {
				t.Errorf("%d lines were logged, want %d", got, want)
			}
			log.Reset()
			time.Sleep(time.Second)
		}
	})
}
