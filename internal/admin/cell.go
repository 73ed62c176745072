package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/weftmq/weft/internal/admin/gate"
	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/cell"
	"github.com/weftmq/weft/internal/config"
)

const (
	cellPath     = "/api/cell"
	cellNodePath = cellPath + "/nodes/{name}"
	transferPath = cellPath + "/transfer-leader"

	maxCellBodyBytes = 4 << 10
	changeTimeout    = 20 * time.Second // Within writeTimeout, so that the client hears of it.

	notACell = "this is a single broker, not a cell. To make it one, set WEFT_CELL_SECRET and start it and two empty nodes with " +
		"--cell a=HOST:PORT,b=HOST:PORT,c=HOST:PORT --node NAME; its data is kept"
)

// Cell is the nodes that act as one broker. The methods are those of *cell.Cell.
type Cell interface {
	Status() cell.Status
	Add(ctx context.Context, name, address string) error
	Remove(ctx context.Context, name string) error
	TransferLeader(name string) (target string, err error)
}

// Transfer is a hand-over that has begun.
type Transfer struct {
	From string `json:"from"`
	To   string `json:"to"`
	Term uint64 `json:"term"` // That of From.
}

// cellRoutes answers for a cell. Each change is logged with who asked for it.
type cellRoutes struct{ Options }

func routeCell(mux *http.ServeMux, opts Options) {
	c := cellRoutes{opts}
	mux.HandleFunc("GET "+cellPath, monitor(c.Gate, c.ifCell(c.status)))
	mux.HandleFunc("PUT "+cellNodePath, administrator(c.Gate, c.ifCell(c.add)))
	mux.HandleFunc("DELETE "+cellNodePath, administrator(c.Gate, c.ifCell(c.remove)))
	mux.HandleFunc("POST "+transferPath, administrator(c.Gate, c.ifCell(c.transfer)))
}

func (c cellRoutes) ifCell(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if c.Cell == nil {
			gate.Refuse(w, http.StatusNotFound, "not_found", notACell)
		} else if !refusesChange(w, r, c.Leaver) {
			next(w, r)
		}
	}
}

func (c cellRoutes) status(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, c.Cell.Status())
}

func (c cellRoutes) add(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Address string `json:"address"`
	}
	if !readCellBody(w, r, &body, `{"address": "HOST:PORT"}`) {
		return
	}
	// No node could be started for a seat that the configuration refuses.
	if err := cmp.Or(config.CheckNodeName(r.PathValue("name")), config.CheckNodeAddress(body.Address)); err != nil {
		gate.Refuse(w, http.StatusBadRequest, "bad_request", err.Error())
		return
	}
	c.change(w, r, "a user added a node to the cell", http.StatusCreated, func(ctx context.Context, name string) error {
		for _, n := range c.Cell.Status().Nodes {
			respelt := n.Name != name && n.Address != body.Address // The cell itself refuses the same spelling.
			if err := (config.CellNode{Name: name, Address: body.Address}).Clash(config.CellNode{Name: n.Name, Address: n.Address}); err != nil && respelt {
				return fmt.Errorf("%w: with it, %w", cell.ErrRefused, err)
			}
		}
		return c.Cell.Add(ctx, name, body.Address)
	})
}

func (c cellRoutes) remove(w http.ResponseWriter, r *http.Request) {
	c.change(w, r, "a user removed a node from the cell", http.StatusNoContent, c.Cell.Remove)
}

func (c cellRoutes) change(w http.ResponseWriter, r *http.Request, event string, status int, apply func(context.Context, string) error) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // Or the request's context would end with it.
	ctx, cancel := context.WithTimeout(r.Context(), changeTimeout)
	defer cancel()
	if err := apply(ctx, r.PathValue("name")); err != nil {
		refuseCell(w, err)
		return
	}
	c.record(r, event, r.PathValue("name"))
	w.WriteHeader(status)
}

func (c cellRoutes) transfer(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Node string `json:"node"`
	}
	if !readCellBody(w, r, &body, `empty, or {"node": "NAME"}`) {
		return
	}
	before := c.Cell.Status()
	target, err := c.Cell.TransferLeader(body.Node)
	if err != nil {
		refuseCell(w, err)
		return
	}
	c.record(r, "a user asked another node to lead", target)
	reply(w, http.StatusAccepted, Transfer{From: before.Node, To: target, Term: before.Term})
}

func (c cellRoutes) record(r *http.Request, event, node string) {
	c.Logger.Info(event, "user", c.Gate.UserName(r), "from", r.RemoteAddr, "subject", node)
}

// readCellBody reads a JSON object, or nothing, into body. If it cannot, it has answered r.
func readCellBody(w http.ResponseWriter, r *http.Request, body any, form string) bool {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxCellBodyBytes))
	decoder.DisallowUnknownFields() // A misspelt "node" would hand over to any.
	err := decoder.Decode(body)
	if err == nil {
		if _, err = decoder.Token(); err == nil {
			err = errors.New("there is more after the object")
		}
	}
	if !errors.Is(err, io.EOF) {
		gate.Refuse(w, http.StatusBadRequest, "bad_request", "the body must be "+form+": "+err.Error())
		return false
	}
	return true
}

func refuseCell(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, cell.ErrRefused):
		gate.Refuse(w, http.StatusBadRequest, "bad_request", err.Error())
	case errors.Is(err, context.DeadlineExceeded):
		gate.Refuse(w, http.StatusServiceUnavailable, "unavailable",
			"a majority did not store the change within "+changeTimeout.String()+"; it may yet take effect")
	default:
		gate.Refuse(w, http.StatusServiceUnavailable, "unavailable", err.Error())
	}
}

func reply(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // It fails only if the client has gone.
}

func monitor(g *gate.Gate, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if user, ok := g.Admit(w, r); ok && (user.HasTag(auth.TagMonitoring) || user.HasTag(auth.TagAdministrator)) {
			next(w, r)
		} else if ok {
			gate.Refuse(w, http.StatusUnauthorized, "not_authorised", "Not monitor user")
		}
	}
}
