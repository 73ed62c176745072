package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/insight"
	"github.com/weftmq/weft/internal/message"
)

// These routes show or touch messages, so they need the user's permissions, even an administrator's.

const (
	defaultBrowsed, defaultTruncateBytes = 20, 4 << 10
	maxTruncateBytes                     = 1 << 30
	defaultTraceSeconds                  = 60
	defaultTraceEvents                   = 1000
)

// reader needs the permission to read the path's queue.
func reader(a *API, r *request) error {
	if err := member(a, r); err != nil || a.namesMissingVHost(r) {
		return cmp.Or(err, errNoVHost)
	}
	if access, ok := r.user.Access(r.named("vhost")); !ok || !access.AllowsQueue(auth.Read, r.named("queue")) {
		return notAuthorised(fmt.Sprintf("read access to queue '%s' in vhost '%s' refused for user '%s'", r.named("queue"), r.named("vhost"), r.user.Name()))
	}
	return nil
}

// standing returns a function that gives the user's rights of now in the path's virtual host, for a
// request that runs long. It gives nil once the login, the tags or the permissions have ended.
func (a *API) standing(r *request) func() *auth.Access {
	const loginLife = time.Second // Checking a password takes a while.
	checked, loggedIn := time.Now(), true
	return func() *auth.Access {
		if loggedIn && time.Since(checked) >= loginLife {
			checked, loggedIn = time.Now(), a.Gate.Recheck(r.Request)
		}
		if user, exists := r.user.Current(); exists && loggedIn && (&request{user: user}).isManager() {
			if access, ok := user.Access(r.named("vhost")); ok {
				return access
			}
		}
		return nil
	}
}

// only refuses other keys. A misspelt one would widen a move to every message.
func (b *body) only(keys ...string) {
	for _, key := range slices.Sorted(maps.Keys(b.fields)) {
		if !slices.Contains(keys, key) {
			b.fail("the body has the key %q, and may have only %q", key, keys)
		}
	}
}

func (a *API) browse(r *request) error {
	count, countErr := r.number("count", defaultBrowsed, insight.MaxItems)
	skip, skipErr := r.number("skip", 0, insight.MaxSkip)
	truncate, truncateErr := r.number("truncate", defaultTruncateBytes, maxTruncateBytes)
	if err := cmp.Or(countErr, skipErr, truncateErr); err != nil {
		return err
	}
	found, err := a.Insight.Browse(r.Context(), r.named("vhost"), r.named("queue"), r.query.Get("broker"), skip, count)
	rows := mapped(found.Messages, func(b insight.Browsed) any {
		row := slices.DeleteFunc(a.messageRow(b.Delivery, 0, getRequest{truncateBytes: truncate}), func(f field) bool { return f.key == "message_count" })
		row = append(object{{"broker", b.Broker}, {"id", insight.Fingerprint(b.Message)}, {"published", time.UnixMilli(b.Message.Time).UTC()}}, row...)
		if deaths := b.Message.Deaths(); len(deaths) > 0 {
			row = row.with("origin", object{{"queue", deaths[0].Queue}, {"reason", string(deaths[0].Reason)}})
		}
		return row
	})
	return r.found(object{{"messages", rows}, {"more", found.More}, {"missing", found.Missing}}, err)
}

// mayWrite reports whether a user could publish to a queue by its name.
func mayWrite(access *auth.Access, queue string) bool {
	return access != nil && access.Allows(auth.Write, "amq.default") && access.AllowsKey(auth.Write, "", message.Address{Name: queue}.String())
}

func (a *API) move(r *request) error {
	b := r.body("to")
	b.only("to", "count", "selector", "ids")
	to := b.text("to")
	if to == "" {
		b.fail(`"to" must name a queue`)
	} else if b.err == nil && !mayWrite(a.standing(r)(), to) {
		return notAuthorised(fmt.Sprintf("write access to queue '%s' in vhost '%s' refused for user '%s'", to, r.named("vhost"), r.user.Name()))
	}
	return a.carryOut(r, b, to)
}

func (a *API) replay(r *request) error {
	b := r.body()
	b.only("count", "selector", "ids")
	return a.carryOut(r, b, "")
}

func (a *API) carryOut(r *request, b *body, to string) error {
	rights := a.standing(r)
	order := insight.Order{
		To: to, Count: b.integer("count"), Selector: b.text("selector"), Progress: func() { r.allow(chunkTimeout) },
		MayWrite: func(queue string) bool { return mayWrite(rights(), queue) },
		MayRead: func() bool {
			access := rights()
			return access != nil && access.AllowsQueue(auth.Read, r.named("queue"))
		},
	}
	for _, key := range [...]string{"count", "selector", "ids"} { // A script's unset variable must not widen a move.
		if b.fields[key] != nil && (!b.has(key) || key == "selector" && strings.TrimSpace(order.Selector) == "") {
			b.fail("%q is empty; leave it out to move all", key)
		}
	}
	if b.has("count") && order.Count < 1 {
		b.fail(`"count" must be at least 1; leave it out to move all`)
	}
	if b.has("ids") {
		order.IDs = append([]string{}, b.words("ids")...)
	}
	if b.err != nil {
		return b.err
	}
	order.Progress()
	outcome, err := a.Insight.Move(r.Context(), r.named("vhost"), r.named("queue"), order)
	if outcome.Moved > 0 {
		a.Logger.Info("a user moved messages", "user", r.user.Name(), "vhost", r.named("vhost"), "queue", r.named("queue"),
			"to", cmp.Or(to, "where they died"), "messages", outcome.Moved)
	}
	return r.found(outcome, err)
}

func readTrace(r *request) (insight.Trace, error) {
	b := r.body()
	b.only("destination", "id", "header", "value", "seconds", "limit")
	t := insight.Trace{Filter: insight.Filter{Destination: b.name("destination"), ID: b.name("id"), Header: b.name("header"), Value: b.name("value")}}
	bounded := func(key string, usual, most int) int {
		if n := b.integer(key); b.has(key) && (n < 1 || n > most) {
			b.fail("%q must be from 1 to %d", key, most)
		}
		return cmp.Or(b.integer(key), usual)
	}
	t.Time = time.Duration(bounded("seconds", defaultTraceSeconds, int(insight.MaxTraceTime/time.Second))) * time.Second
	t.Events = bounded("limit", defaultTraceEvents, insight.MaxTraceEvents)
	if t.Value != "" && t.Header == "" {
		b.fail(`"value" needs "header"`)
	}
	return t, b.err
}

func (a *API) trace(r *request) error {
	t, err := readTrace(r)
	if _, missing := a.vhost(r); cmp.Or(err, missing) != nil {
		return cmp.Or(err, missing)
	} else if !r.hasPermissions(r.named("vhost")) {
		return errNotInVHost
	}
	rights := a.standing(r)
	t.User, t.Allowed = r.user.Name(), func() bool { return rights() != nil }
	t.Shows = func(e *insight.Event) bool { return mayRead(rights(), e) }
	r.allow(t.Time + chunkTimeout)
	r.w.Header().Set("Content-Type", "application/x-ndjson")
	control, encoder := http.NewResponseController(r.w), json.NewEncoder(r.w)
	err = a.Insight.Trace(r.Context(), r.named("vhost"), t, func(events []insight.Event) error {
		_ = control.SetWriteDeadline(time.Now().Add(chunkTimeout))
		for i := range events {
			if err := encoder.Encode(&events[i]); err != nil {
				return err
			}
		}
		return control.Flush()
	})
	switch {
	case errors.Is(err, insight.ErrTooManyTraces):
		return &statusError{http.StatusTooManyRequests, "too_many_requests", err.Error()}
	case errors.Is(err, insight.ErrUntraced):
		return &statusError{http.StatusServiceUnavailable, "unavailable", err.Error()}
	}
	return nil // Any other error says that the client has gone.
}

// mayRead reports whether a user could have consumed the message of a step.
func mayRead(access *auth.Access, e *insight.Event) bool {
	readable := func(queue string) bool { return access.AllowsQueue(auth.Read, queue) }
	switch {
	case access == nil:
		return false
	case e.Queue != "":
		return readable(e.Queue)
	case slices.ContainsFunc(e.Targets, readable):
		return true
	case e.Exchange == "amq.default": // Nothing can be bound to it, so the right to read it gives no message.
		return readable(e.Key)
	}
	return access.Allows(auth.Read, e.Exchange) && access.AllowsEveryKey(auth.Read, e.Exchange) && access.AllowsEveryTopic(auth.Read, e.Exchange)
}
