package api

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/broker"
)

func (r *request) healthy(details ...field) error {
	return r.reply(append(object{{"status", "ok"}}, details...))
}

func (r *request) unhealthy(reason string, details ...field) error {
	return r.replyWith(http.StatusServiceUnavailable, append(object{{"status", "failed"}, {"reason", reason}}, details...))
}

func (a *API) checkServing(r *request) error {
	if !a.Node.Ready() {
		return r.unhealthy("the broker is starting or stopping")
	}
	return r.healthy()
}

func (a *API) checkRoom(r *request) error {
	for _, l := range a.Node.Listeners() {
		if l.Full {
			return r.unhealthy("node connection limit is reached", field{"port", l.Port})
		}
	}
	return r.healthy()
}

func (a *API) checkReady(r *request) error {
	if !a.Node.Ready() {
		return a.checkServing(r)
	}
	return a.checkRoom(r)
}

func (a *API) checkAlarms(r *request) error {
	stats := a.Broker.Stats()
	var alarms []object
	if stats.MemoryAlarm {
		alarms = append(alarms, object{{"node", a.node}, {"resource", "memory"}})
	}
	if stats.DiskAlarm {
		alarms = append(alarms, object{{"node", a.node}, {"resource", "disk"}})
	}
	if alarms != nil {
		return r.unhealthy("There are alarms in effect on the node", field{"alarms", alarms})
	}
	return r.healthy()
}

func (a *API) checkVHosts(r *request) error {
	down := filtered(a.Catalog.VHostNames(), func(name string) bool { return a.Broker.VHost(name) == nil })
	if down != nil {
		return r.unhealthy("Some virtual hosts are down", field{"virtual-hosts", filtered(down, r.sees)})
	}
	return r.healthy()
}

func (a *API) checkPort(r *request) error {
	port, err := strconv.Atoi(r.named("port"))
	if err != nil {
		return badRequest("Invalid port")
	}
	ports := distinct(mapped(a.Node.Listeners(), func(l Listener) int { return l.Port }))
	if !slices.Contains(ports, port) {
		return r.unhealthy("No active listener", field{"missing", port}, field{"ports", ports})
	}
	return r.healthy(field{"port", port})
}

// protocolAliases holds the other names by which a check may ask for a listener.
var protocolAliases = map[string]string{
	"amqp091": "amqp", "amqp0.9.1": "amqp", "amqp0-9-1": "amqp", "amqp0_9_1": "amqp",
	"amqp10": "amqp", "amqp1.0": "amqp", "amqp1-0": "amqp", "amqp1_0": "amqp", "amqps": "amqp/ssl",
	"stomp1.0": "stomp", "stomp1.1": "stomp", "stomp1.2": "stomp", "stomps": "stomp/ssl",
	"web-stomp": "http/web-stomp", "web_stomp": "http/web-stomp", "webstomp": "http/web-stomp",
	"http_api": "http", "management": "http", "api": "http",
}

func (a *API) checkProtocols(r *request) error {
	active := distinct(mapped(a.Node.Listeners(), func(l Listener) string { return l.Protocol }))
	absent := filtered(strings.Split(strings.ToLower(r.named("protocols")), ","), func(name string) bool {
		return !slices.Contains(active, name) && !slices.Contains(active, protocolAliases[name])
	})
	if absent != nil {
		return r.unhealthy("No active listener", field{"missing", absent}, field{"protocols", active})
	}
	return r.healthy(field{"protocols", active})
}

func distinct[T int | string](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}

var daysIn = map[string]int{"days": 1, "weeks": 7, "months": 30, "years": 365}

func (a *API) checkCertificates(r *request) error {
	within, err := strconv.ParseUint(r.named("within"), 10, 16)
	days := daysIn[strings.ToLower(r.named("unit"))]
	if err != nil || days == 0 {
		return badRequest("the period must be a whole number of days, weeks, months or years")
	}
	horizon := time.Now().AddDate(0, 0, int(within)*days)
	var expired []object
	for _, c := range a.Node.Certificates() {
		if c.NotAfter.Before(horizon) {
			expired = append(expired, object{
				{"node", a.node}, {"protocol", c.Protocol}, {"interface", c.Host}, {"port", c.Port},
				{"certfile_expires_on", []string{c.NotAfter.Format(time.RFC3339)}},
			})
		}
	}
	if expired != nil {
		return r.unhealthy("Certificates expiring", field{"expired", expired})
	}
	return r.healthy()
}

// checkAliveness sends a message through a queue of its own.
func (a *API) checkAliveness(r *request) error {
	return a.act(r, func(*broker.Client) error {
		if err := a.roundTrip(r); err != nil {
			return r.unhealthy(err.Error())
		}
		return r.healthy()
	})
}

func (a *API) roundTrip(r *request) error {
	client, err := a.Broker.ConnectInternal(r.named("vhost"))
	if err != nil {
		return err
	}
	defer client.Close()
	name, err := client.DeclareReplyQueue("amq.aliveness-test.")
	if refusal, ok := errors.AsType[*broker.Error](err); ok && refusal.Fault == broker.PreconditionFailed {
		return nil // A virtual host at its limit of queues is alive, and restarting it would not help.
	} else if err != nil {
		return err
	}
	m, err := a.Compose(r.user, "", name, nil, nil)
	if err != nil {
		return err
	}
	if _, err := send(r, client, m); err != nil {
		return err
	}
	found, err := client.OpenSession(new(outcome)).Get(name, true, func(broker.Delivery, int) {})
	if err == nil && !found {
		return errors.New("the test message did not arrive")
	}
	return err
}
