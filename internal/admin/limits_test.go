package admin

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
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
