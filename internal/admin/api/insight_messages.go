package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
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

// access returns the user's rights of now in the path's virtual host, for a request that runs long.
func (r *request) access() (*auth.Access, bool) {
	if user, exists := r.user.Current(); exists {
		return user.Access(r.named("vhost"))
	}
	return nil, false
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

// mayWrite reports whether the user could publish to a queue by its name.
func (r *request) mayWrite(queue string) bool {
	access, ok := r.access()
	return ok && access.Allows(auth.Write, "amq.default") && access.AllowsKey(auth.Write, "", message.Address{Name: queue}.String())
}

func (a *API) move(r *request) error {
	b := r.body("to")
	b.only("to", "count", "selector", "ids")
	to := b.text("to")
	if to == "" {
		b.fail(`"to" must name a queue`)
	} else if b.err == nil && !r.mayWrite(to) {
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
	order := insight.Order{To: to, Count: b.integer("count"), Selector: b.text("selector"), MayWrite: r.mayWrite, Progress: func() { r.allow(chunkTimeout) }}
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
	t.Shows = func(e *insight.Event) bool {
		access, ok := r.access()
		readable := func(queue string) bool { return access.AllowsQueue(auth.Read, queue) }
		switch {
		case !ok:
			return false
		case e.Queue != "":
			return readable(e.Queue)
		}
		return slices.ContainsFunc(e.Targets, readable) || access.Allows(auth.Read, e.Exchange) && access.AllowsEveryKey(auth.Read, e.Exchange)
	}
	r.allow(t.Time + chunkTimeout)
	r.w.Header().Set("Content-Type", "application/x-ndjson")
	control, encoder := http.NewResponseController(r.w), json.NewEncoder(r.w)
	_ = a.Insight.Trace(r.Context(), r.named("vhost"), t, func(events []insight.Event) error { // It fails only if the client has gone.
		_ = control.SetWriteDeadline(time.Now().Add(chunkTimeout))
		for i := range events {
			if err := encoder.Encode(&events[i]); err != nil {
				return err
			}
		}
		return control.Flush()
	})
	return nil
}
