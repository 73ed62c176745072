package api

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/broker"
)

type listedExchange struct {
	broker.ExchangeReport
	vhost *broker.VHost
}

func (a *API) exchangeRow(r *request, x listedExchange) object {
	row := object{
		{"name", x.Name}, {"vhost", x.vhost.Name()}, {"type", x.Type},
		{"durable", x.Durable}, {"auto_delete", x.AutoDelete}, {"internal", x.Internal}, {"arguments", tableRow(x.Args)},
	}.withText("policy", x.Policy.Policy)
	if !r.wantsStats() {
		return row
	}
	t := a.meter.trend(exchangeKey{x.vhost, x.Name}, exchangeReading(&x.ExchangeReport))
	return exchangeTraffic.showUsed(row, r, &t)
}

func (a *API) listExchanges(r *request) error {
	var all []listedExchange
	for _, v := range a.vhosts(r) {
		exchanges := mapped(v.Exchanges(), func(x broker.ExchangeReport) listedExchange { return listedExchange{x, v} })
		slices.SortFunc(exchanges, func(x, y listedExchange) int { return strings.Compare(x.Name, y.Name) })
		all = append(all, exchanges...)
	}
	return list(r, all, func(x listedExchange) string { return x.Name }, func(x listedExchange) object { return a.exchangeRow(r, x) })
}

func (a *API) getExchange(r *request) error {
	v, err := a.vhost(r)
	if err != nil {
		return err
	}
	x, found := v.Exchange(r.exchangeNamed("exchange"))
	if !found {
		return errNotFound
	}
	return r.reply(a.exchangeRow(r, listedExchange{x, v}))
}

func (a *API) putExchange(r *request) error {
	return a.act(r, func(client *broker.Client) error {
		name, err := declaredName(r.exchangeNamed("exchange"))
		if err != nil {
			return err
		}
		b := r.body()
		spec := broker.ExchangeSpec{
			Name: name, Type: cmp.Or(b.name("type"), "direct"),
			Durable: b.boolean("durable"), AutoDelete: b.boolean("auto_delete"), Internal: b.boolean("internal"), Args: b.table("arguments"),
		}
		if b.err != nil {
			return b.err
		}
		_, existed := client.VHost().Exchange(name)
		return r.stored(!existed, client.DeclareExchange(spec))
	})
}

func (a *API) deleteExchange(r *request) error {
	return a.act(r, func(client *broker.Client) error {
		name := r.exchangeNamed("exchange")
		if _, exists := client.VHost().Exchange(name); !exists {
			return errNotFound
		}
		return r.done(client.DeleteExchange(name, r.flag("if-unused")))
	})
}
