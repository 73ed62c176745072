package api

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/catalog"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/testbroker"
)

// onPipe is a response whose deadlines are those of a pipe, as a server's are its socket's.
type onPipe struct {
	*httptest.ResponseRecorder
	socket net.Conn
}

func (w onPipe) SetReadDeadline(at time.Time) error  { return w.socket.SetReadDeadline(at) }
func (w onPipe) SetWriteDeadline(at time.Time) error { return w.socket.SetWriteDeadline(at) }

func TestOnlyAnUploadHasLongerToArrive(t *testing.T) {
	testbroker.Run(t, func(r *testbroker.Rig) {
		const usual = 10 * time.Second
		empty, err := catalog.Open(r.Broker.Store(), catalog.Options{})
		r.Must(err)
		a := &API{Options: Options{Catalog: empty, MaxMessageBytes: 16 << 20}}
		for _, tc := range []struct {
			name  string
			read  func(*request) error
			lasts time.Duration
		}{
			{"definitions", a.importDefinitions, 5 * time.Minute},
			{"a publish", func(asked *request) error { _, err := a.readMessage(asked); return err }, 5 * time.Minute},
			{"any other body", func(asked *request) error { _, err := readGet(asked); return err }, usual},
		} {
			_, socket := net.Pipe()
			began := time.Now()
			r.Must(socket.SetDeadline(began.Add(usual)))
			unfinished := httptest.NewRequest(http.MethodPost, "/", io.MultiReader(strings.NewReader("{"), socket))
			err := tc.read(&request{Request: unfinished, w: onPipe{httptest.NewRecorder(), socket}})
			if err == nil || !strings.Contains(err.Error(), "timeout") || time.Since(began) != tc.lasts {
				r.Errorf("%s: got %v after %v, want a timeout after %v", tc.name, err, time.Since(began), tc.lasts)
			}
		}
	})
}

func TestAGetStopsAtItsLimitInBytes(t *testing.T) {
	testbroker.Run(t, func(r *testbroker.Rig) {
		r.Must(r.Client.EnsureQueue("q"))
		session, m := r.Client.OpenSession(new(outcome)), &message.Message{Key: "q", Raw: make([]byte, 4<<20)}
		for range 17 {
			r.Must(session.Publish(m, false))
		}
		r.Client.Drain()
		asked := httptest.NewRequest(http.MethodPost, "/", nil)
		asked.SetPathValue("queue", "q")
		a := &API{Options: Options{Decompose: func(broker.Delivery) (message.Table, []byte) { return nil, nil }}}
		rows, err := a.take(&request{Request: asked}, session, getRequest{count: 100, settle: ackModes["ack_requeue_false"]})
		if left := r.Client.VHost().Queue("q").Ready(); err != nil || len(rows) != 16 || left != 1 {
			r.Errorf("got %d messages of 4 MiB and %v, and %d are left", len(rows), err, left)
		}
	})
}
