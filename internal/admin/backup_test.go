package admin

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// fakeCopy writes what its function writes, and reports its Close.
type fakeCopy struct {
	write  func(io.Writer) error
	closed chan struct{}
}

func (c fakeCopy) WriteTo(w io.Writer) (int64, error) { return 0, c.write(w) }
func (c fakeCopy) Close() error                       { c.closed <- struct{}{}; return nil }

// serveBackups allows one backup at a time, on a server whose own time limits have always passed.
func serveBackups(t *testing.T, stall time.Duration, write func(io.Writer) error) (get func() *http.Response, closed <-chan struct{}) {
	source := fakeCopy{write, make(chan struct{}, 2)}
	b := &backups{take: func() (copySource, error) { return source, nil }, stall: stall, places: make(chan struct{}, 1), logger: slog.New(slog.DiscardHandler)}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(b.places) == 0 {
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now())
		}
		b.serve(w, r)
	}))
	server.Start()
	t.Cleanup(server.Close)
	return func() *http.Response {
		response, err := server.Client().Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		return response
	}, source.closed
}

func writeBytes(w io.Writer, n int) error {
	_, err := w.Write(make([]byte, n))
	return err
}

func TestABackupEndsAsItsCopyDoes(t *testing.T) {
	const size = 10*backupChunkBytes + 1
	damage := errors.New("a segment is damaged")
	for _, tc := range []struct {
		name   string
		write  func(io.Writer) error
		status int
		body   string
		err    error
	}{
		{name: "outlasts the server's time limit", write: func(w io.Writer) error { return writeBytes(w, size) }, status: 200, body: strings.Repeat("\x00", size)},
		{name: "says why it cannot begin", write: func(io.Writer) error { return damage }, status: 503, body: damage.Error()},
		{name: "breaks the stream if it fails later", write: func(w io.Writer) error { return errors.Join(writeBytes(w, size), damage) }, status: 200, err: io.ErrUnexpectedEOF},
	} {
		t.Run(tc.name, func(t *testing.T) {
			get, closed := serveBackups(t, time.Minute, tc.write) //nolint:bodyclose // It returns a function, not a response.
			response := get()
			defer func() { _ = response.Body.Close() }()
			body, err := io.ReadAll(response.Body)
			if response.StatusCode != tc.status || !strings.Contains(string(body), tc.body) || !errors.Is(err, tc.err) {
				t.Errorf("status %d, %d bytes, %v; want %d, %.40q, %v", response.StatusCode, len(body), err, tc.status, tc.body, tc.err)
			}
			<-closed
		})
	}
}

func writeForever(w io.Writer) (err error) {
	for err == nil {
		err = writeBytes(w, backupChunkBytes)
	}
	return err
}

func TestAStalledBackupIsEnded(t *testing.T) {
	get, closed := serveBackups(t, 500*time.Millisecond, writeForever) //nolint:bodyclose // It returns a function, not a response.
	response := get()
	defer func() { _ = response.Body.Close() }()
	select {
	case <-closed:
	case <-time.After(20 * time.Second):
		t.Error("the copy is still open")
	}
}

func TestBackupsAreLimited(t *testing.T) {
	get, _ := serveBackups(t, time.Minute, writeForever) //nolint:bodyclose // It returns a function, not a response.
	first, second := get(), get()
	defer func() { _, _ = first.Body.Close(), second.Body.Close() }()
	if first.StatusCode != http.StatusOK || second.StatusCode != http.StatusTooManyRequests {
		t.Errorf("got %d and %d, want 200 and 429", first.StatusCode, second.StatusCode)
	}
}
