package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/insight"
)

const (
	insightPrefix = "/api/insight/"

	defaultItems = 100
	// maxAskedVHosts bounds a list that asks every broker about each virtual host.
	maxAskedVHosts = 256
)

// insightRoutes are Weft's own, and answer for the whole network.
var insightRoutes = []route{
	{"GET insight/map", management, (*API).showMap},
	{"GET insight/destinations", management, (*API).listDestinations},
	{"GET insight/destinations/{vhost}", member, (*API).listDestinations},
	{"GET insight/subscriptions", management, (*API).listSubscriptions},
	{"GET insight/subscriptions/{vhost}", member, (*API).listSubscriptions},
	{"GET insight/top", management, (*API).listBusiest},
	{"GET insight/top/{vhost}", member, (*API).listBusiest},
	{"GET insight/flow/{vhost}/queue/{queue}", member, (*API).showQueueFlow},
	{"GET insight/flow/{vhost}/topic/{topic}", member, (*API).showTopicFlow},
	{"GET insight/queues/{vhost}/{queue}", member, (*API).showParts},
	{"GET insight/queues/{vhost}/{queue}/explain", member, (*API).explain},
	{"GET insight/queues/{vhost}/{queue}/messages", reader, (*API).browse},
	{"POST insight/queues/{vhost}/{queue}/move", reader, (*API).move},
	{"POST insight/queues/{vhost}/{queue}/replay", reader, (*API).replay},
	{"POST insight/trace/{vhost}", member, (*API).trace},
}

// number reads a part of the query.
func (r *request) number(name string, usual, most int) (int, error) {
	if !r.query.Has(name) {
		return usual, nil
	}
	n, err := strconv.Atoi(r.query.Get(name))
	if err != nil || n < 0 || n > most {
		return 0, badRequest("%q must be a whole number from 0 to %d", name, most)
	}
	return n, nil
}

// found answers with what package insight has found.
func (r *request) found(value any, err error) error {
	switch {
	case err == nil:
		return r.reply(value)
	case errors.Is(err, insight.ErrNoQueue):
		return missing("no broker has a queue " + strconv.Quote(r.named("queue")) + " in the virtual host " + strconv.Quote(r.named("vhost")))
	case errors.Is(err, insight.ErrExclusive), errors.Is(err, insight.ErrStream), errors.Is(err, insight.ErrBadOrder):
		return badRequest("%v", err)
	case errors.Is(err, context.Canceled):
		return &statusError{http.StatusServiceUnavailable, "unavailable", "the request ended before its answer"}
	}
	return err
}

func (a *API) showMap(r *request) error {
	return r.reply(a.Insight.Map(r.Context(), insight.Viewer{Monitors: r.isMonitor(), Enters: r.enters}))
}

func (a *API) listDestinations(r *request) error {
	limit, err := r.number("limit", defaultItems, insight.MaxItems)
	kind := r.query.Get("kind")
	if kind != "" && kind != insight.KindQueue && kind != insight.KindTopic {
		err = badRequest(`"kind" must be queue or topic`)
	}
	if err != nil {
		return err
	}
	return r.reply(a.Insight.Destinations(a.vhosts(r), insight.Search{Text: r.query.Get("name"), Kind: kind, Elsewhere: r.flag("elsewhere"), Limit: limit}))
}

// asked returns the virtual hosts that a list is to cover, and its limit.
func (a *API) asked(r *request) (vhosts []string, limit int, err error) {
	vhosts = mapped(a.vhosts(r), (*broker.VHost).Name)
	if limit, err = r.number("limit", defaultItems, insight.MaxItems); len(vhosts) > maxAskedVHosts {
		err = cmp.Or(err, badRequest("there are %d virtual hosts, and one request covers at most %d; name one", len(vhosts), maxAskedVHosts))
	}
	return vhosts, limit, err
}

func (a *API) listSubscriptions(r *request) error {
	vhosts, limit, err := a.asked(r)
	if err != nil {
		return err
	}
	return r.reply(a.Insight.Subscriptions(r.Context(), vhosts, r.query.Get("name"), limit))
}

func (a *API) listBusiest(r *request) error {
	vhosts, limit, err := a.asked(r)
	if err != nil {
		return err
	}
	return r.reply(a.Insight.Top(r.Context(), vhosts, limit))
}

func (a *API) showQueueFlow(r *request) error {
	return r.found(a.Insight.QueueFlow(r.Context(), r.named("vhost"), r.named("queue")))
}

func (a *API) showTopicFlow(r *request) error {
	if topic := r.named("topic"); len(topic) > maxNameBytes {
		return badRequest("the topic has %d bytes, and the limit is %d", len(topic), maxNameBytes)
	}
	return r.reply(a.Insight.TopicFlow(r.Context(), r.named("vhost"), r.named("topic")))
}

func (a *API) showParts(r *request) error {
	return r.found(a.Insight.Queue(r.Context(), r.named("vhost"), r.named("queue")))
}

func (a *API) explain(r *request) error {
	return r.found(a.Insight.Explain(r.Context(), r.named("vhost"), r.named("queue")))
}
