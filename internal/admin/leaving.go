package admin

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/weftmq/weft/internal/admin/gate"
	"github.com/weftmq/weft/internal/network"
)

const (
	drainPath   = networkPath + "/drain"
	brokersPath = networkPath + "/brokers/"

	drainPoll      = 50 * time.Millisecond
	drainHeartbeat = 5 * time.Second
)

// Leaver takes brokers out of the network.
type Leaver interface {
	// Forget removes an absent broker.
	Forget(name string) error
	// Drain begins to empty this broker, unless it has begun already.
	Drain() error
	// Draining returns how far that has got, and whether it has begun.
	Draining() (DrainStatus, bool)
}

// DrainStatus is one line of the answer to a drain.
type DrainStatus struct {
	network.DrainProgress
	Done bool `json:"done"` // The broker holds nothing, and is stopping.
}

func routeLeaving(mux *http.ServeMux, g *gate.Gate, l Leaver) {
	mux.HandleFunc("DELETE "+brokersPath+"{name...}", administrator(g, func(w http.ResponseWriter, r *http.Request) {
		if err := l.Forget(r.PathValue("name")); err != nil {
			refuseLeaving(w, err)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	}))
	mux.HandleFunc("POST "+drainPath, administrator(g, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Time{}) // Or the request's context would end with it.
		err := l.Drain()
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
		if err != nil {
			refuseLeaving(w, err)
			return
		}
		streamDrain(w, r, l)
	}))
}

func refuseLeaving(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, network.ErrUnknownBroker):
		gate.Refuse(w, http.StatusNotFound, "not_found", err.Error())
	case errors.Is(err, network.ErrBrokerAlive), errors.Is(err, network.ErrCannotDrain):
		gate.Refuse(w, http.StatusConflict, "conflict", err.Error())
	default:
		gate.Refuse(w, http.StatusServiceUnavailable, "unavailable", err.Error())
	}
}

// streamDrain writes a line for each change. The drain goes on if the client leaves.
func streamDrain(w http.ResponseWriter, r *http.Request, l Leaver) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	control, ticker := http.NewResponseController(w), time.NewTicker(drainPoll)
	defer ticker.Stop()
	var told DrainStatus
	for toldAt := (time.Time{}); ; {
		if status, _ := l.Draining(); status != told || time.Since(toldAt) >= drainHeartbeat {
			told, toldAt = status, time.Now()
			_ = control.SetWriteDeadline(toldAt.Add(writeTimeout))
			if json.NewEncoder(w).Encode(status) != nil || control.Flush() != nil || status.Done {
				return
			}
		}
		select {
		case <-ticker.C:
		case <-r.Context().Done():
			return
		}
	}
}

// refusesChange answers a request that would change a broker that drains.
func refusesChange(w http.ResponseWriter, r *http.Request, l Leaver) bool {
	if l == nil || r.Method == http.MethodGet || r.Method == http.MethodHead {
		return false
	}
	_, draining := l.Draining()
	if draining {
		gate.Refuse(w, http.StatusServiceUnavailable, "unavailable", "the broker is draining")
	}
	return draining
}
