package broker

import (
	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/message"
)

func (c *Client) may(op auth.Op, what resource) error {
	if what.name == "" && what.kind == "exchange" {
		what.name = "amq.default"
	}
	if c.access == nil || what.kind == "queue" && c.access.AllowsQueue(op, what.name) || what.kind != "queue" && c.access.Allows(op, what.name) {
		return nil
	}
	return refuse(AccessRefused, "%s access to %s refused for user '%s'", op, what, c.user.Name())
}

func (c *Client) mayUseKey(op auth.Op, exchange, key string) error {
	if c.access == nil || c.access.AllowsKey(op, exchange, key) {
		return nil
	}
	return refuse(AccessRefused, "%s access to topic '%s' in %s refused for user '%s'", op, key, c.vhost.exchangeNamed(exchange), c.user.Name())
}

// May returns an error unless the user may create (Configure), write to or read
// from a destination.
func (c *Client) May(op auth.Op, a message.Address) error {
	if c.access == nil || c.access.AllowsAddress(op, a) {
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
	if c.access == nil || c.access.AllowsEveryKey(auth.Write, exchange) {
		return nil
	}
	return refuse(AccessRefused, "write access to every topic in %s refused for user '%s'", c.vhost.exchangeNamed(exchange), c.user.Name())
}

func (c *Client) mayPublish(m *message.Message) error {
	if c.access == nil {
		return nil
	}
	if !c.wrote || c.wroteTo != m.Exchange {
		if err := c.may(auth.Write, c.vhost.exchangeNamed(m.Exchange)); err != nil {
			return err
		}
		c.wrote, c.wroteTo = true, m.Exchange
	}
	if !c.access.ByKey() {
		return nil
	}
	keys := []string{m.Key}
	if m.Extra != nil {
		keys = append(append(keys, m.Extra.CC...), m.Extra.BCC...)
	}
	for _, key := range keys {
		if err := c.mayUseKey(auth.Write, m.Exchange, key); err != nil {
			return err
		}
	}
	return nil
}
