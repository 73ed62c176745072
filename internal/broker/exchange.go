package broker

import (
	"cmp"
	"strings"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker/route"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/policy"
)

const (
	reservedPrefix    = "amq."
	alternateArgument = "alternate-exchange"
)

var builtInExchanges = map[string]string{
	"amq.direct": route.Direct, "amq.fanout": route.Fanout, "amq.topic": route.Topic,
	"amq.headers": route.Headers, "amq.match": route.Headers,
}

// ExchangeSpec is what a declaration says of an exchange.
type ExchangeSpec struct {
	Name, Type                    string
	Durable, AutoDelete, Internal bool
	Args                          message.Table
}

func (s *ExchangeSpec) alternate() *string {
	if name, ok := s.Args[alternateArgument].(string); ok {
		return &name
	}
	return nil
}

type exchange struct {
	ExchangeSpec
	traffic
	bindings  bindingSet // From it and to it.
	effective policy.Effective
}

func (x *exchange) event(kind EventKind) Event {
	return Event{Kind: kind, Exchange: x.ExchangeSpec, Policy: x.effective}
}

func (s *ExchangeSpec) checkType() error {
	if !route.Known(s.Type) {
		return refuse(PreconditionFailed, "unknown exchange type '%s'", s.Type)
	} else if s.Name == "" {
		return refuseDefaultExchange()
	}
	return nil
}

func refuseDefaultExchange() error {
	return refuse(AccessRefused, "operation not permitted on the default exchange")
}

// DeclareExchange creates an exchange, or checks that the one that exists is the same.
func (c *Client) DeclareExchange(spec ExchangeSpec) error {
	v, named := c.vhost, c.vhost.exchangeNamed(spec.Name)
	if err := cmp.Or(spec.checkType(), c.may(auth.Configure, named)); err != nil {
		return err
	}
	mayCreate := c.mayCreateExchange(&spec)
	return v.editAndWait(func(ch *change) error {
		if x := v.exchanges[spec.Name]; x != nil {
			return sameExchange(named, &spec, &x.ExchangeSpec)
		}
		if err := cmp.Or(mayCreate, v.roomForExchange(spec.Name, len(v.exchanges))); err != nil {
			return err
		}
		x := v.installExchange(spec)
		if spec.Durable {
			v.saveExchange(&ch.ops, x)
			ch.undo = func(ch *change) { v.removeExchange(ch, x) }
		}
		return nil
	})
}

func (c *Client) mayCreateExchange(spec *ExchangeSpec) error {
	if err := c.vhost.checkNewExchange(spec); err != nil || spec.alternate() == nil {
		return err
	}
	return c.mayForward(c.vhost.exchangeNamed(spec.Name), *spec.alternate(), nil)
}

func (v *VHost) checkNewExchange(spec *ExchangeSpec) error {
	named := v.exchangeNamed(spec.Name)
	if strings.HasPrefix(spec.Name, reservedPrefix) {
		return refuseReserved(named)
	}
	if value, given := spec.Args[alternateArgument]; given && spec.alternate() == nil {
		return refuse(PreconditionFailed, "invalid type '%s' for arg '%s' in %s", typeName(value), alternateArgument, named)
	}
	if _, whole := message.Integer(spec.Args[route.MaxHopsArgument]); spec.Type == route.FederationUpstream && !whole {
		return refuse(PreconditionFailed, "%s needs the arg '%s', an integer", named, route.MaxHopsArgument)
	}
	return nil
}

func (v *VHost) roomForExchange(name string, others int) error {
	if others >= MaxExchanges {
		return refuse(PreconditionFailed, "cannot declare %s: exchange limit (%d) is reached", v.exchangeNamed(name), MaxExchanges)
	}
	return nil
}

func refuseReserved(named resource) error {
	return refuse(AccessRefused, "%s name '%s' contains reserved prefix 'amq.*'", named.kind, named.name)
}

// CheckExchange returns an error unless the exchange exists.
func (c *Client) CheckExchange(name string) error {
	v := c.vhost
	if name == "" {
		return refuseDefaultExchange()
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	if v.exchanges[name] == nil {
		return v.exchangeNamed(name).notFound()
	}
	return nil
}

// DeleteExchange removes an exchange and its bindings on this broker. A missing
// one is no error.
func (c *Client) DeleteExchange(name string, ifUnused bool) error {
	v, named := c.vhost, c.vhost.exchangeNamed(name)
	if name == "" {
		return refuseDefaultExchange()
	}
	if strings.HasPrefix(name, reservedPrefix) {
		return refuse(AccessRefused, "deletion of system %s not allowed", named)
	}
	if err := c.may(auth.Configure, named); err != nil {
		return err
	}
	return v.editAndWait(func(ch *change) error {
		x := v.exchanges[name]
		if x == nil {
			return nil
		}
		if ifUnused && v.routes.Bound(name) {
			return refuse(PreconditionFailed, "%s in use", named)
		}
		v.removeExchange(ch, x)
		return nil
	})
}

func (v *VHost) installExchange(spec ExchangeSpec) *exchange {
	x := &exchange{ExchangeSpec: spec, effective: v.policies.Match(spec.Name, policy.Exchange)}
	v.exchanges[spec.Name] = x
	v.routeAs(spec.Name)
	v.emit(x.event(ExchangeDeclared))
	return x
}

func (v *VHost) removeExchange(ch *change, x *exchange) {
	if v.exchanges[x.Name] != x {
		return
	}
	delete(v.exchanges, x.Name)
	for b := range x.bindings {
		v.removeBinding(ch, b)
	}
	if x.Durable {
		ch.ops.Delete(exchangesTable, v.nameKey(x.Name))
	}
	v.routeAs(x.Name)
	v.emit(x.event(ExchangeDeleted))
}

// routeAs makes a name route as the local exchange, or else as another broker's,
// which a binding between exchanges may lead to.
func (v *VHost) routeAs(name string) {
	spec := v.remoteExchanges[name]
	var byPolicy *string
	if x := v.exchanges[name]; x != nil {
		spec = &x.ExchangeSpec
		if alternate, given := x.effective.Definition[policy.AlternateExchange].(string); given {
			byPolicy = &alternate
		}
	} else if spec == nil {
		spec = new(ExchangeSpec)
	}
	v.routes.SetExchange(name, spec.Type, cmp.Or(spec.alternate(), byPolicy))
	v.routes.Configure(name, spec.Args)
	v.generation.Add(1)
}
