package admin

import (
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weftmq/weft/internal/admin/gate"
	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/network"
)

type fakeSource struct {
	ready   atomic.Bool
	relayed atomic.Uint64
}

func (s *fakeSource) Ready() bool { return s.ready.Load() }

func (s *fakeSource) Stats() Stats {
	return Stats{Network: network.Stats{RelayedFrames: s.relayed.Load()}}
}

func (*fakeSource) Network() network.Status {
	return network.Status{Self: "hub", Links: []network.LinkStatus{{From: "hub", Reason: "<refused>"}}}
}

func options(t *testing.T, source Source) Options {
	t.Helper()
	users, err := auth.New([]auth.UserSpec{auth.Guest(), {Name: "ops", Password: "s3/cret"}})
	if err != nil {
		t.Fatal(err)
	}
	logger := slog.New(slog.DiscardHandler)
	return Options{Source: source, Gate: gate.New(users, logger), Version: "v1", Logger: logger}
}

func listen(t *testing.T, source Source) string {
	t.Helper()
	opts := options(t, source)
	server, err := Listen("127.0.0.1:0", nil, Routes(opts), opts.Logger)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	return server.Addr().String()
}

func client(t *testing.T, url string) *Client {
	t.Helper()
	c, err := NewClient(url)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestRoutes(t *testing.T) {
	const near, far = "127.0.0.1:40000", "192.0.2.1:40000"
	for _, tc := range []struct {
		name, method, path, from, user, password string
		ready                                    bool
		want                                     int
	}{
		{name: "is unhealthy until ready", path: "/healthz", want: 503},
		{name: "is healthy without a login", path: "/healthz", ready: true, want: 200},
		{name: "gives metrics without a login", path: "/metrics", want: 200},
		{name: "keeps the network behind a login", path: networkPath, from: near, want: 401},
		{name: "refuses a wrong password", path: networkPath, from: near, user: "ops", password: "x", want: 401},
		{name: "admits a user from afar", path: networkPath, from: far, user: "ops", password: "s3/cret", want: 200},
		{name: "admits guest from loopback", path: networkPath, from: near, user: "guest", password: "guest", want: 200},
		{name: "refuses guest from afar", path: networkPath, from: far, user: "guest", password: "guest", want: 401},
		{name: "only reads", method: http.MethodPost, path: networkPath, want: 405},
		{name: "serves no profiles", path: "/debug/pprof/", want: 404},
	} {
		t.Run(tc.name, func(t *testing.T) {
			source := new(fakeSource)
			source.ready.Store(tc.ready)
			request := httptest.NewRequest(tc.method, tc.path, nil)
			request.RemoteAddr = tc.from
			request.SetBasicAuth(tc.user, tc.password)
			response := httptest.NewRecorder()
			Routes(options(t, source)).ServeHTTP(response, request)
			if response.Code != tc.want {
				t.Errorf("status %d, want %d: %s", response.Code, tc.want, response.Body)
			}
		})
	}
}

func TestMetricsAreReadAtEachScrape(t *testing.T) {
	source := new(fakeSource)
	c := client(t, listen(t, source))
	for _, want := range []uint64{0, 12_345_678} {
		source.relayed.Store(want)
		if got, err := c.Metric(t.Context(), RelayedFramesMetric); err != nil || got != float64(want) {
			t.Errorf("Metric() = %v, %v; want %d", got, err, want)
		}
	}
}

type fakeConn struct {
	net.Conn
	from   string
	closed bool
}

func (c *fakeConn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.from))
}
func (c *fakeConn) Close() error { c.closed = true; return nil }

func TestTheGreediestSourceGivesWayAtTheConnectionLimit(t *testing.T) {
	const greedy, other = "192.0.2.1:1", "192.0.2.2:1"
	crowd := newCrowd(2)
	admit := func(from string) *fakeConn {
		conn := &fakeConn{from: from}
		crowd.track(conn, http.StateNew)
		return conn
	}
	first, second, third := admit(greedy), admit(greedy), admit(greedy)
	if first.closed || second.closed || !third.closed {
		t.Errorf("closed: %v, %v, %v; want only the third", first.closed, second.closed, third.closed)
	}
	if newcomer := admit(other); newcomer.closed || !first.closed {
		t.Error("the newcomer did not take the oldest connection's place")
	}
	for _, conn := range []*fakeConn{first, second, third} {
		crowd.track(conn, http.StateClosed)
	}
	if admit(greedy).closed || !admit(greedy).closed {
		t.Error("want room for exactly one more")
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/observing.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range samples(Stats{}) {
		if row := "| `" + s.name + "` | " + s.help + " |"; !strings.Contains(string(page), row) {
			t.Errorf("docs/observing.md lacks the row: %s", row)
		}
	}
}

func TestClientReadsTheNetwork(t *testing.T) {
	source := new(fakeSource)
	address := listen(t, source)
	for _, url := range []string{address, "http://" + address + "/", "http://ops:s3%2Fcret@" + address} {
		if got, err := client(t, url).Network(t.Context()); err != nil || !reflect.DeepEqual(got, source.Network()) {
			t.Errorf("Network() at %s = %+v, %v", url, got, err)
		}
	}
}

func TestClientErrorsHideThePassword(t *testing.T) {
	address := listen(t, new(fakeSource))
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) }))
	defer stranger.Close()
	for url, want := range map[string]string{
		"http://ops:hunter2@" + address:                           `refused the login of "ops"`,
		"http://ops:hunter2@" + address + "/elsewhere":            "status 404",
		"http://ops:hunter2@" + stranger.Listener.Addr().String(): "did not answer as a Weft broker",
		"amqp://ops:hunter2@" + address:                           "the URL must be",
		"http://ops:hunter2%@" + address:                          "the URL must be",
		"http://ops:12/hunter2@" + address:                        "the URL must be",
	} {
		c, err := NewClient(url)
		if err == nil {
			_, err = c.Network(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want %q", url, err, want)
		}
	}
}
