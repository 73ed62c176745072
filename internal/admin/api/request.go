package api

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/weftmq/weft/internal/admin/gate"
	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/catalog"
	"github.com/weftmq/weft/internal/cell"
)

// request is one call of a route by a user who may call it.
type request struct {
	*http.Request
	w     http.ResponseWriter
	user  *auth.User // Nil on a route that needs no login.
	query url.Values
	cell  cell.Status // Once it has been asked for.
}

// named returns a part of the path, or "" if the route has no such part.
func (r *request) named(part string) string { return r.PathValue(part) }

// exchangeNamed is named for a part that may be the default exchange, whose own name is empty.
func (r *request) exchangeNamed(part string) string {
	if name := r.named(part); name != "amq.default" {
		return name
	}
	return ""
}

// selects reports whether the path has no such part, or gives it this value.
func (r *request) selects(part, value string) bool {
	return r.named(part) == "" || r.named(part) == value
}

func (r *request) flag(name string) bool { return strings.EqualFold(r.query.Get(name), "true") }

// reply answers with one JSON value.
func (r *request) reply(value any) error { return r.replyWith(http.StatusOK, value) }

func (r *request) replyWith(status int, value any) error {
	r.w.Header().Set("Content-Type", "application/json")
	r.w.WriteHeader(status)
	_, _ = r.w.Write(appendJSON(nil, r.columns().keep(value))) // It fails only if the client has gone.
	return nil
}

// stored answers a PUT.
func (r *request) stored(created bool, err error) error {
	if err == nil && created {
		r.w.WriteHeader(http.StatusCreated)
		return nil
	}
	return r.done(err)
}

// warn tells the client, in headers, what it has set that has no effect. The status and the body stay RabbitMQ's.
func (r *request) warn(warnings []string) {
	const maxWarnings, maxChars = 8, 300 // A proxy takes only so much.
	for _, text := range warnings[:min(len(warnings), maxWarnings)] {
		r.w.Header().Add(gate.WarningHeader, fmt.Sprintf("%+.*q", maxChars, text))
	}
	if more := len(warnings) - maxWarnings; more > 0 {
		r.w.Header().Add(gate.WarningHeader, fmt.Sprintf(`"the broker's log has %d more warnings"`, more))
	}
}

// validated is stored for a policy or a parameter, whose refusal clients know by its first words.
func (r *request) validated(created bool, err error) error {
	if _, ok := errors.AsType[*catalog.Invalid](err); ok {
		return badRequest("Validation failed: %v", err)
	}
	return r.stored(created, err)
}

// done answers a request that has nothing to return.
func (r *request) done(err error) error {
	if err == nil {
		r.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// statusError is a refusal as the client sees it.
type statusError struct {
	status       int
	kind, reason string
}

func (e *statusError) Error() string { return e.reason }

var (
	errNotFound = &statusError{http.StatusNotFound, "Object Not Found", "Not Found"}
	errNoVHost  = missing("vhost_not_found")
)

func missing(reason string) error { return &statusError{http.StatusNotFound, "not_found", reason} }

func badRequest(format string, args ...any) error {
	return &statusError{http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...)}
}

func notAuthorised(reason string) error {
	return &statusError{http.StatusUnauthorized, "not_authorised", reason}
}

// refusalOf gives an error the status that RabbitMQ has for it.
func refusalOf(err error) *statusError {
	if refusal, ok := errors.AsType[*statusError](err); ok {
		return refusal
	}
	if _, ok := errors.AsType[*catalog.Invalid](err); ok {
		return refusalOf(badRequest("%v", err))
	}
	if errors.Is(err, catalog.ErrNotFound) {
		return errNotFound
	}
	if refusal, ok := errors.AsType[*broker.Error](err); ok && refusal.Fault != broker.StoreFailed {
		switch refusal.Fault {
		case broker.NotFound:
			return refusalOf(missing(refusal.Text))
		case broker.AccessRefused, broker.NotAllowed:
			return refusalOf(notAuthorised(refusal.Text))
		default:
			return refusalOf(badRequest("%v", err))
		}
	}
	return &statusError{http.StatusInternalServerError, "internal_server_error", err.Error()}
}
