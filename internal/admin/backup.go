package admin

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/weftmq/weft/internal/admin/gate"
)

const (
	backupPath = "/api/backup"

	// maxBackups bounds the copies that one HTTP listener sends at once: each keeps spent segments on disk.
	maxBackups       = 2
	backupChunkBytes = 64 << 10
)

// copySource is a *store.Copy.
type copySource interface {
	io.WriterTo
	io.Closer
}

// backups streams copies of the store.
type backups struct {
	take   func() (copySource, error)
	stall  time.Duration // How long a client may take over one chunk.
	places chan struct{}
	gate   *gate.Gate
	logger *slog.Logger
}

func routeBackup(mux *http.ServeMux, opts Options) {
	if opts.Backup == nil {
		return
	}
	b := &backups{
		take:  func() (copySource, error) { return opts.Backup() },
		stall: writeTimeout, places: make(chan struct{}, maxBackups), gate: opts.Gate, logger: opts.Logger,
	}
	mux.HandleFunc("GET "+backupPath, administrator(opts.Gate, b.serve))
}

func (b *backups) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodHead { // The mux sends that here too, and the whole store would be read for nothing.
		w.Header().Set("Allow", http.MethodGet)
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	select {
	case b.places <- struct{}{}:
		defer func() { <-b.places }()
	default:
		gate.Refuse(w, http.StatusTooManyRequests, "too_many_requests", fmt.Sprintf("%d backups are running already, which is the limit", cap(b.places)))
		return
	}
	out := &chunkWriter{w: w, control: http.NewResponseController(w), stall: b.stall}
	_ = out.control.SetReadDeadline(time.Time{})
	source, err := b.take()
	if err == nil {
		defer func() { _ = source.Close() }()
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if _, err = source.WriteTo(out); err == nil {
			err = out.control.Flush()
		}
	}
	user := b.gate.UserName(r)
	if err == nil {
		b.logger.Info("sent a backup", "user", user, "to", r.RemoteAddr, "bytes", out.written)
		return
	}
	b.logger.Warn("a backup failed", "user", user, "to", r.RemoteAddr, "bytes", out.written, "error", err)
	if out.begun {
		_ = out.control.Flush()     // The copy's last bytes say what went wrong.
		panic(http.ErrAbortHandler) // The status has gone out, so only a broken stream tells any client.
	}
	out.extend()
	gate.Refuse(w, http.StatusServiceUnavailable, "unavailable", "no backup can be taken: "+err.Error())
}

// chunkWriter gives each chunk a deadline of its own, so that an answer may be
// as long as it likes but may not stall.
type chunkWriter struct {
	w       io.Writer
	control *http.ResponseController
	stall   time.Duration
	begun   bool
	written int64
}

func (c *chunkWriter) extend() { _ = c.control.SetWriteDeadline(time.Now().Add(c.stall)) }

func (c *chunkWriter) Write(p []byte) (total int, err error) {
	for total < len(p) && err == nil {
		var n int
		c.begun = true
		c.extend()
		n, err = c.w.Write(p[total:min(len(p), total+backupChunkBytes)])
		total += n
	}
	c.written += int64(total)
	return total, err
}
