package gate

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/auth"
)

const (
	office   = "192.0.2.1:40000"
	stranger = "198.51.100.7:40000"
)

func newGate(t *testing.T) *Gate {
	t.Helper()
	users, err := auth.New([]auth.UserSpec{auth.Guest(), {Name: "admin", Password: "right"}})
	if err != nil {
		t.Fatal(err)
	}
	return New(users, slog.New(slog.DiscardHandler))
}

func login(g *Gate, from, name, password string) (admitted bool, took time.Duration) {
	return loginOn(context.Background(), g, from, name, password)
}

func loginOn(connection context.Context, g *Gate, from, name, password string) (admitted bool, took time.Duration) {
	r := httptest.NewRequestWithContext(connection, http.MethodGet, "/", nil)
	r.RemoteAddr = from
	r.SetBasicAuth(name, password)
	began := time.Now()
	_, admitted = g.Admit(httptest.NewRecorder(), r)
	return admitted, time.Since(began)
}

func TestWrongPasswordsAreSlowedAndThenForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		for i, millis := range []int64{0, 0, 0, 100, 200, 400, 800, 1600, 2000, 2000} {
			if admitted, took := login(g, stranger, "admin", "wrong"); admitted || took.Milliseconds() != millis {
				t.Fatalf("guess %d: admitted %v after %v, want a refusal after %d ms", i+1, admitted, took, millis)
			}
		}
		if admitted, took := login(g, office, "admin", "right"); !admitted || took != 0 {
			t.Errorf("from elsewhere: admitted %v after %v, want at once", admitted, took)
		}
		time.Sleep(2 * generationAge)
		if _, took := login(g, stranger, "admin", "wrong"); took != 0 {
			t.Errorf("long afterwards a guess still took %v", took)
		}
	})
}

// guess keeps 200 wrong logins in flight, and returns how many have been checked.
func guess(ctx context.Context, g *Gate, from func(i int) string) *atomic.Int64 {
	checked := new(atomic.Int64)
	for i := range 200 {
		go func() {
			for ctx.Err() == nil {
				loginOn(ctx, g, from(i), "admin", "wrong")
				checked.Add(1)
			}
		}()
	}
	time.Sleep(time.Second)
	checked.Store(0)
	return checked
}

func TestAParallelGuesserIsHeldToALowRateAndLocksNobodyOut(t *testing.T) {
	for name, tc := range map[string]struct {
		from      func(int) string
		beside    string // Has to stand in line.
		untouched string
	}{
		"from one address":    {func(int) string { return stranger }, stranger, office},
		"from many addresses": {func(i int) string { return fmt.Sprintf("198.51.100.%d:1", i) }, office, "127.0.0.1:1"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, open := newGate(t), ConnContext(t.Context(), nil)
				loginOn(open, g, "198.51.100.7:2", "admin", "right")
				checked, began := guess(t.Context(), g, tc.from), time.Now()
				if admitted, took := login(g, tc.untouched, "admin", "right"); !admitted || took != 0 {
					t.Errorf("from elsewhere: admitted %v after %v, want at once", admitted, took)
				}
				if admitted, took := login(g, tc.beside, "admin", "right"); !admitted || took == 0 || took > time.Minute {
					t.Errorf("beside the guesser: admitted %v after %v, want it to wait its turn", admitted, took)
				}
				for range 100 { // Nor do these logins help the guesser.
					if admitted, took := loginOn(open, g, "198.51.100.7:2", "admin", "right"); !admitted || took != 0 {
						t.Fatalf("on an open connection: admitted %v after %v, want at once", admitted, took)
					}
					time.Sleep(time.Second)
				}
				if rate := float64(checked.Load()) / time.Since(began).Seconds(); rate > 5 {
					t.Errorf("%.1f guesses a second were checked", rate)
				}
			})
		})
	}
}

func TestThoseWhoHangUpLeaveTheLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		ctx, hangUp := context.WithCancel(t.Context())
		guess(ctx, g, func(int) string { return office })
		hangUp()
		synctest.Wait()
		if admitted, took := login(g, office, "admin", "right"); !admitted || took > maxDelay || len(g.throttle.lines) > 0 {
			t.Errorf("admitted %v after %v, with %d lines left", admitted, took, len(g.throttle.lines))
		}
	})
}

func TestAnOpenConnectionGetsOneFreeGuess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, open := newGate(t), ConnContext(t.Context(), nil)
		loginOn(open, g, office, "admin", "right")
		for range freeFailures {
			login(g, office, "admin", "wrong")
		}
		for i := range 2 {
			if admitted, took := loginOn(open, g, office, "admin", "wrong"); admitted || (took > 0) != (i > 0) {
				t.Errorf("guess %d: admitted %v after %v", i+1, admitted, took)
			}
		}
	})
}

func TestTryingManyNamesSlowsOnlyNamesThatHaveNotLoggedIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		login(g, "[2001:db8::1]:1", "admin", "right")
		for i := range freeNames + 1 {
			if _, took := login(g, fmt.Sprintf("[2001:db8::%d]:1", i), fmt.Sprint("user", i), "wrong"); (took > 0) != (i == freeNames) {
				t.Errorf("name %d took %v", i+1, took)
			}
		}
		if admitted, took := login(g, "[2001:db8::1]:1", "admin", "right"); !admitted || took != 0 {
			t.Errorf("admitted %v after %v, want at once", admitted, took)
		}
	})
}

func TestTheThrottleStaysBounded(t *testing.T) {
	var th throttle
	for i := range 3 * generationRecords {
		th.record(named(netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}), "admin"), false)
	}
	if held := len(th.young) + len(th.old); held > 2*(generationRecords+3) {
		t.Errorf("it holds %d records", held)
	}
}

func TestPagesOfOtherSitesAreRefused(t *testing.T) {
	for _, tc := range []struct {
		name, method, host, origin, site, destination string
		guest, want                                   bool
	}{
		{name: "a script", host: "mq.example", want: true},
		{name: "the broker's own page", host: "mq.example", origin: "http://mq.example", site: "same-origin", want: true},
		{name: "a link", method: http.MethodGet, host: "mq.example", site: "cross-site", destination: "document", want: true},
		{name: "an image elsewhere", method: http.MethodGet, host: "mq.example", site: "cross-site", destination: "image"},
		{name: "a fetch from a sister site", method: http.MethodGet, host: "mq.example", site: "same-site", destination: "empty"},
		{name: "a form elsewhere", host: "mq.example", origin: "https://other.example", site: "cross-site"},
		{name: "a form on another port", host: "mq.example", origin: "http://mq.example:8080"},
		{name: "a sandboxed frame", host: "mq.example", origin: "null"},
		{name: "guest on localhost", host: "localhost:15672", origin: "http://localhost:15672", guest: true, want: true},
		{name: "guest under a name pointed at loopback", host: "other.example:15672", origin: "http://other.example:15672", guest: true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := httptest.NewRequest(cmp.Or(tc.method, http.MethodPost), "http://"+tc.host+"/", nil)
			r.RemoteAddr = "127.0.0.1:40000"
			r.Header.Set("Origin", tc.origin)
			r.Header.Set("Sec-Fetch-Site", tc.site)
			r.Header.Set("Sec-Fetch-Dest", tc.destination)
			if r.SetBasicAuth("admin", "right"); tc.guest {
				r.SetBasicAuth("guest", "guest")
			}
			w := httptest.NewRecorder()
			if _, admitted := newGate(t).Admit(w, r); admitted != tc.want || !admitted && w.Code != http.StatusForbidden {
				t.Errorf("admitted %v with status %d", admitted, w.Code)
			}
		})
	}
}

func TestAPageUnderAnotherNameCannotReadAsGuestButAScriptCan(t *testing.T) {
	for _, tc := range []struct {
		name   string
		header http.Header
		want   bool
	}{
		{"curl", http.Header{}, true},
		{"Node's fetch", http.Header{"Accept-Language": {"*"}, "Sec-Fetch-Mode": {"cors"}}, true},
		{"a page", http.Header{"Referer": {"http://other.example/"}}, false},
		{"a page that hides what it can", http.Header{"Accept-Language": {""}}, false},
	} {
		r := httptest.NewRequest(http.MethodGet, "http://other.example/api/definitions", nil)
		r.RemoteAddr, r.Header = "127.0.0.1:40000", tc.header
		r.SetBasicAuth("guest", "guest")
		if _, admitted := newGate(t).Admit(httptest.NewRecorder(), r); admitted != tc.want {
			t.Errorf("%s: admitted %v", tc.name, admitted)
		}
	}
}

func TestABrokerThatTakesAnyLoginRefusesPagesUnderOtherNames(t *testing.T) {
	users, err := auth.New([]auth.UserSpec{{Name: "anonymous", Login: auth.WithAnything}})
	if err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string]bool{"127.0.0.1:15672": true, "other.example:15672": false} {
		r := httptest.NewRequest(http.MethodPost, "http://"+host+"/", nil)
		r.Header.Set("Origin", "http://"+host)
		r.SetBasicAuth("any", "thing")
		if _, admitted := New(users, slog.New(slog.DiscardHandler)).Admit(httptest.NewRecorder(), r); admitted != want {
			t.Errorf("a page at %s: admitted %v", host, admitted)
		}
	}
}
