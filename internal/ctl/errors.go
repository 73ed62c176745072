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
	Status  int
	text    string
	missing bool // A user or a virtual host is.
}

func (e *Error) Error() string { return e.text }

func fail(status int, format string, args ...any) error {
	return &Error{Status: status, text: fmt.Sprintf(format, args...)}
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
	return &Error{Status: status, text: printableLines(text)}
}

func refused(err error, status int) bool {
	refusal, ok := errors.AsType[*admin.RefusedError](err)
	return ok && refusal.Status == status
}

// notFound is false for the 404 of a wrong URL, which has no reason.
func notFound(err error) bool {
	refusal, ok := errors.AsType[*admin.RefusedError](err)
	return ok && refusal.Status == http.StatusNotFound && refusal.Reason != ""
}

// orMissing replaces the API's "not found" with a text that says what was not.
func orMissing(err error, status int, format string, args ...any) error {
	if notFound(err) {
		return fail(status, format, args...)
	}
	return err
}

func noUser(name string) error {
	return &Error{exitNoUser, fmt.Sprintf("user %q does not exist", name), true}
}

func noVHost(name string) error {
	return &Error{exitData, fmt.Sprintf("virtual host %q does not exist", name), true}
}

// inVHost blames the virtual host for a refusal if it is missing, which the API's answer does not tell.
func (c *call) inVHost(err error) error {
	if (notFound(err) || refused(err, http.StatusBadRequest)) && notFound(c.get(new(any), "vhost-limits", c.vhost)) {
		return noVHost(c.vhost)
	}
	return err
}

// orWarning is for a missing name that is no failure to rabbitmqctl, and so to scripts.
func (c *call) orWarning(err error) error {
	if known, ok := errors.AsType[*Error](err); ok && known.missing {
		c.warn("%v", err)
		return nil
	}
	return orNothing(err)
}

// ofUser is inVHost for a user.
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
