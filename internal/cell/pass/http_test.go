package pass

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"testing"
)

func TestARequestReachesTheLeaderAsItWasSent(t *testing.T) {
	for _, leader := range []string{"self", "b"} {
		lobby := NewLobby()
		behind := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/dies" {
				panic(http.ErrAbortHandler)
			}
			if !r.Close {
				t.Errorf("a connection to %s is kept for a client that has no more requests", leader)
			}
			body, _ := io.ReadAll(r.Body)
			_, _ = fmt.Fprint(w, r.RemoteAddr, " ", r.Host, " ", r.RequestURI, " ", string(body))
		})}
		go func() { _ = behind.Serve(lobby) }()
		defer func() { _ = behind.Close() }()
		_, r := newFakeCell(t, leader, func(Client) (func(net.Conn), error) { return lobby.Hand, nil })
		proxy := NewProxy(r, func(w http.ResponseWriter, reason error) { _, _ = fmt.Fprint(w, reason) })
		front := httptest.NewServer(proxy.Handler("http"))
		defer front.Close()

		ask := func(path string) (from, answer string) {
			trace := &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { from = c.Conn.LocalAddr().String() }}
			request, err := http.NewRequestWithContext(httptrace.WithClientTrace(t.Context(), trace), http.MethodPut, front.URL+path, strings.NewReader("body"))
			must(t, err)
			request.Host, request.Close = "mq.example.net", true
			response, err := front.Client().Do(request)
			must(t, err)
			defer func() { _ = response.Body.Close() }()
			body, err := io.ReadAll(response.Body)
			must(t, err)
			return from, string(body)
		}
		for range 2 { // The second client must not be given the first one's connection.
			const path = "/api/queues/%2F/a%2Fb//..?name=a;b"
			if from, got := ask(path); got != from+" mq.example.net "+path+" body" {
				t.Errorf("from %s, %s saw %q", from, leader, got)
			}
		}
		if _, got := ask("/dies"); got != errUnanswered.Error() {
			t.Errorf("with no answer from %s: %q", leader, got)
		}
	}
}
