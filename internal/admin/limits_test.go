package admin

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weftmq/weft/internal/admin/gate"
	"github.com/weftmq/weft/internal/auth"
)

// onePipe is a listener whose only client is on a pipe, so that the clock may be fake.
type onePipe chan net.Conn

func (l onePipe) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l onePipe) Close() error { close(l); return nil }
func (onePipe) Addr() net.Addr { return new(net.TCPAddr) }

func TestARequestIsBoundedInSizeAndTime(t *testing.T) {
	const start = "GET / HTTP/1.1\r\nHost: h\r\n"
	for _, tc := range []struct {
		name, request, answer string
		readsAfter, lasts     time.Duration
	}{
		{name: "an unfinished request", request: start, lasts: readTimeout},
		{name: "an idle connection", request: start + "\r\n", answer: "HTTP/1.1 404", lasts: idleTimeout},
		{name: "an answer that is taken in time", request: start + "Connection: close\r\n\r\n", answer: "HTTP/1.1 404", readsAfter: writeTimeout - time.Second, lasts: writeTimeout - time.Second},
		{name: "one that is not", request: start + "\r\n", readsAfter: writeTimeout + time.Second, lasts: writeTimeout + time.Second},
		{name: "large headers", request: start + "A: " + strings.Repeat("x", 2*maxHeaderBytes) + "\r\n\r\n", answer: "HTTP/1.1 431"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ours, theirs := net.Pipe()
				listener, began := make(onePipe, 1), time.Now()
				listener <- theirs
				server := Serve(listener, http.NotFoundHandler(), slog.New(slog.DiscardHandler))
				defer func() { _ = server.Close() }()
				go func() { _, _ = io.WriteString(ours, tc.request) }()
				time.Sleep(tc.readsAfter)
				answer, _ := io.ReadAll(ours)
				lasted := time.Since(began).Truncate(time.Second) // net/http lingers for a moment after a refusal.
				if !strings.HasPrefix(string(answer), tc.answer) || tc.answer == "" && len(answer) > 0 || lasted != tc.lasts {
					t.Errorf("got %.40q and an end after %v, want %q and %v", answer, lasted, tc.answer, tc.lasts)
				}
			})
		})
	}
}

func TestALongAnswerIsRefusedAndNotCut(t *testing.T) {
	if maxReplyBytes != 64<<20 {
		t.Errorf("the limit is %d, but docs/limits.md says 64 MiB", maxReplyBytes)
	}
	if reply, err := readReply(strings.NewReader("1234"), 4); err != nil || string(reply) != "1234" {
		t.Errorf("at the limit: got %q, %v", reply, err)
	}
	if reply, err := readReply(strings.NewReader("12345"), 4); err == nil || !strings.Contains(err.Error(), "limit of 4 bytes") {
		t.Errorf("past it: got %q, %v", reply, err)
	}
}

func TestOnlySoManyScrapesRunAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		done := make(chan struct{})
		defer close(done)
		metrics := Metrics("v1", prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "slow"}, func() float64 { <-done; return 0 }))
		answers := make(chan int, maxConcurrentScrapes+1)
		for range cap(answers) {
			go func() {
				response := httptest.NewRecorder()
				metrics.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
				answers <- response.Code
			}()
		}
		if synctest.Wait(); len(answers) != 1 || <-answers != http.StatusServiceUnavailable {
			t.Error("want just one scrape refused, with 503")
		}
	})
}

func guestsGate(t *testing.T) *gate.Gate {
	users, err := auth.New([]auth.UserSpec{auth.Guest()})
	if err != nil {
		t.Fatal(err)
	}
	return gate.New(users, slog.New(slog.DiscardHandler))
}

func askAsGuest(handler http.Handler, method, path string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.RemoteAddr = "127.0.0.1:40000"
	request.SetBasicAuth("guest", "guest")
	handler.ServeHTTP(response, request)
	return response
}

func TestDetailedScrapesPastTheLimitWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun, answered atomic.Int32
		done := make(chan struct{})
		details := detailedMetrics(guestsGate(t), func(chan<- prometheus.Metric, func(string) bool) { begun.Add(1); <-done })
		for range 9 {
			go func() {
				if askAsGuest(details, http.MethodGet, DetailsPath).Code == http.StatusOK {
					answered.Add(1)
				}
			}()
			synctest.Wait()
		}
		atOnce := begun.Load()
		close(done)
		if synctest.Wait(); atOnce != 8 || answered.Load() != 9 {
			t.Errorf("%d ran at once and %d were answered, want 8 and 9", atOnce, answered.Load())
		}
	})
}

// outvotedCell never finds a majority for a change.
type outvotedCell struct{ fakeCell }

func (*outvotedCell) Remove(ctx context.Context, _ string) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestAChangeToACellHasOnlySoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mux := http.NewServeMux()
		routeCell(mux, Options{Cell: new(outvotedCell), Gate: guestsGate(t), Logger: slog.New(slog.DiscardHandler)})
		began := time.Now()
		got := askAsGuest(mux, http.MethodDelete, cellPath+"/nodes/d")
		if got.Code != http.StatusServiceUnavailable || !strings.Contains(got.Body.String(), "may yet take effect") || time.Since(began) != 20*time.Second {
			t.Errorf("got %d %s after %v", got.Code, got.Body, time.Since(began))
		}
	})
}

func TestACommandWaitsOnlySoLongForMetrics(t *testing.T) {
	for delay, want := range map[time.Duration]error{10*time.Second - time.Nanosecond: nil, 10*time.Second + time.Nanosecond: context.DeadlineExceeded} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if want != nil {
				<-r.Context().Done() // An answer must not race with the deadline.
			}
			_, _ = io.WriteString(w, "up 1\n")
		}))
		synctest.Test(t, func(t *testing.T) {
			client, err := NewClient(server.URL)
			if err != nil {
				t.Fatal(err)
			}
			// A socket stops the fake clock, so the time passes before there is one.
			ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GetConn: func(string) { time.Sleep(delay) }})
			if _, err := client.Metric(ctx, "up"); !errors.Is(err, want) {
				t.Errorf("after %v: got %v, want %v", delay, err, want)
			}
		})
		server.Close()
	}
}
