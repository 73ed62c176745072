package ctl

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/weftmq/weft/internal/admin"
)

// The exit statuses are rabbitmqctl's, which come from sysexits.h.
const (
	exitUsage       = 64
	exitData        = 65
	exitNoUser      = 67
	exitUnavailable = 69
	exitSoftware    = 70
	exitTimeout     = 75
	exitNoPermit    = 77
)

// Error is a failure with the exit status that scripts expect for it.
type Error struct {
	Status int
	text   string
}

func (e *Error) Error() string { return e.text }

func fail(status int, format string, args ...any) error {
	return &Error{status, fmt.Sprintf(format, args...)}
}

// explain gives any error a status, and a text that is safe on a terminal.
func (c *call) explain(err error) *Error {
	status, text := exitUnavailable, err.Error()
	if known, ok := errors.AsType[*Error](err); ok {
		status = known.Status
	} else if errors.Is(err, context.DeadlineExceeded) {
		status, text = exitTimeout, fmt.Sprintf("%s did not finish within %v; a change may still take effect", c.client, c.timeout)
	} else if refused(err, http.StatusUnauthorized) || refused(err, http.StatusForbidden) {
		status = exitNoPermit
	}
	return &Error{status, printableLines(text)}
}

func refused(err error, status int) bool {
	refusal, ok := errors.AsType[*admin.Refusal](err)
	return ok && refusal.Status == status
}

func notFound(err error) bool { return refused(err, http.StatusNotFound) }

// orMissing replaces the API's "not found" with a text that says what was not.
func orMissing(err error, status int, format string, args ...any) error {
	if notFound(err) {
		return fail(status, format, args...)
	}
	return err
}

func noUser(name string) error { return fail(exitNoUser, "user %q does not exist", name) }

func noVHost(name string) error { return fail(exitUnavailable, "virtual host %q does not exist", name) }

// inVHost blames the virtual host for a refusal if it is missing, which the API's answer does not tell.
func (c *call) inVHost(err error) error {
	if (notFound(err) || refused(err, http.StatusBadRequest)) && notFound(c.get(new(any), "vhost-limits", c.vhost)) {
		return noVHost(c.vhost)
	}
	return err
}

// ofUser does the same for a user.
func (c *call) ofUser(name string, err error) error {
	if (notFound(err) || refused(err, http.StatusBadRequest)) && notFound(c.get(new(any), "users", name)) {
		return noUser(name)
	}
	return err
}

// orNothing is for clearing what may not be set.
func orNothing(err error) error {
	if notFound(err) {
		return nil
	}
	return err
}
