package broker

import (
	"cmp"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker/route"
	"github.com/weftmq/weft/internal/message"
)

// rights is what a client may do, as of one generation of the users.
type rights struct {
	generation uint64
	id         *string
	user       *auth.User   // Nil if it has been deleted.
	access     *auth.Access // Nil for an internal client.
	admitted   bool         // To the virtual host.
	byKey      bool         // A routing key can be refused.
}

var (
	allRights = &rights{admitted: true}
	noAccess  = new(auth.Access)
)

// rights returns the rights of now. Any goroutine may call it.
func (c *Client) rights() *rights {
	if c.user == nil {
		return allRights
	}
	generation, id := c.user.Generation(), c.id.Load()
	if r := c.known.Load(); r != nil && r.generation == generation && r.id == id {
		return r
	}
	r := &rights{generation: generation, id: id, access: noAccess}
	if user, exists := c.user.Current(); exists {
		r.user = user
		if access, admitted := user.Access(c.vhost.name); admitted {
			if id != nil {
				access = access.ForClient(*id)
			}
			r.access, r.admitted, r.byKey = access, true, access.ByKey() || access.HasTopicRules()
		}
	}
	c.known.Store(r)
	return r
}

// Identify says what {client_id} stands for in topic permissions. Call it before the first May.
func (c *Client) Identify(id string) { c.id.Store(&id) }

// RightsGeneration changes whenever May could answer otherwise than before. It is
// for an adapter that remembers answers.
func (c *Client) RightsGeneration() uint64 { return c.rights().generation }

func (c *Client) may(op auth.Op, what resource) error {
	if what.name == "" && what.kind == "exchange" {
		what.name = "amq.default"
	}
	if a := c.rights().access; a == nil || what.kind == "queue" && a.AllowsQueue(op, what.name) || what.kind != "queue" && a.Allows(op, what.name) {
		return nil
	}
	return refuse(AccessRefused, "%s access to %s refused for user '%s'", op, what, c.user.Name())
}

func (c *Client) mayUseKey(op auth.Op, exchange, key string) error {
	if a := c.rights().access; a == nil || a.AllowsKey(op, exchange, key) {
		return nil
	}
	return c.refuseKey(op, exchange, key)
}

// mayUseTopic applies topic permissions, which only a topic exchange heeds.
func (c *Client) mayUseTopic(op auth.Op, exchange, key string) error {
	if a := c.rights().access; a == nil || a.AllowsTopic(op, exchange, key) {
		return nil
	} else if x, _ := c.vhost.Exchange(exchange); x.Type != route.Topic {
		return nil
	}
	return c.refuseKey(op, exchange, key)
}

func (c *Client) refuseKey(op auth.Op, exchange, key string) error {
	return refuse(AccessRefused, "%s access to topic '%s' in %s refused for user '%s'", op, key, c.vhost.exchangeNamed(exchange), c.user.Name())
}

// May returns an error unless the user may create (Configure), write to or read
// from a destination.
func (c *Client) May(op auth.Op, a message.Address) error {
	if access := c.rights().access; access == nil || access.AllowsAddress(op, a) {
		return nil
	}
	return refuse(AccessRefused, "%s access to '%s' in vhost '%s' refused for user '%s'", op, a, c.vhost.name, c.user.Name())
}

// mayForward checks the right to have messages pass from a queue or exchange to
// an exchange, under a key or, if that is nil, under their own.
func (c *Client) mayForward(from resource, exchange string, key *string) error {
	if err := c.may(auth.Read, from); err != nil {
		return err
	}
	if err := c.may(auth.Write, c.vhost.exchangeNamed(exchange)); err != nil {
		return err
	}
	if key == nil {
		return c.mayUseEveryKey(exchange)
	}
	return c.mayUseKey(auth.Write, exchange, *key)
}

func (c *Client) mayUseEveryKey(exchange string) error {
	if a := c.rights().access; a == nil || a.AllowsEveryKey(auth.Write, exchange) {
		return nil
	}
	return refuse(AccessRefused, "write access to every topic in %s refused for user '%s'", c.vhost.exchangeNamed(exchange), c.user.Name())
}

func (c *Client) mayPublish(m *message.Message) error {
	if r := c.wroteAs; c.user == nil || r != nil && !r.byKey && r.generation == c.user.Generation() && c.wroteTo == m.Exchange {
		return nil
	}
	return c.checkPublish(m)
}

func (c *Client) checkPublish(m *message.Message) error {
	r := c.rights()
	if c.wroteAs != r || c.wroteTo != m.Exchange {
		if err := c.may(auth.Write, c.vhost.exchangeNamed(m.Exchange)); err != nil {
			return err
		}
		c.wroteAs, c.wroteTo = r, m.Exchange
	}
	if !r.byKey {
		return nil
	}
	keys := []string{m.Key}
	if m.Extra != nil {
		keys = append(append(keys, m.Extra.CC...), m.Extra.BCC...)
	}
	for _, key := range keys {
		if err := cmp.Or(c.mayUseKey(auth.Write, m.Exchange, key), c.mayUseTopic(auth.Write, m.Exchange, key)); err != nil {
			return err
		}
	}
	return nil
}
