package auth

import "github.com/weftmq/weft/internal/message"

// defaultExchange is the name by which permissions know the nameless exchange.
const defaultExchange = "amq.default"

// AllowsQueue reports whether the user has the right op over the named queue.
func (a *Access) AllowsQueue(op Op, name string) bool {
	if a.groups != nil {
		return a.groups.allows(op, message.ParseAddress(name))
	}
	return a.matches(op, name)
}

// ByKey reports whether AllowsKey and AllowsEveryKey can refuse what Allows permits.
func (a *Access) ByKey() bool { return a.groups != nil }

// AllowsKey reports whether a user whom Allows admits to an exchange may
// publish to it with key (Write), or bind from it with key (Read).
func (a *Access) AllowsKey(op Op, exchange, key string) bool {
	if a.groups == nil {
		return true
	}
	switch address := message.ParseAddress(key); {
	case exchange == "" || exchange == defaultExchange:
		return a.groups.allows(op, address)
	case exchange == message.TopicExchange:
		return a.groups.allows(op, message.Address{Kind: message.Topic, Name: key})
	case exchange == message.TempTopicExchange && address.Kind == message.TempTopic && op == Write:
		return a.groups.allows(op, address)
	}
	return a.groups.allowsAll(op)
}

// AllowsEveryKey is AllowsKey for when the keys are not known beforehand: an
// exchange that is bound to, or that takes dead letters or unroutable messages.
func (a *Access) AllowsEveryKey(op Op, exchange string) bool {
	switch {
	case a.groups == nil:
		return true
	case exchange == message.TopicExchange:
		return a.groups.allowsEvery(op, message.Topic)
	}
	return a.groups.allowsAll(op)
}

// AllowsAddress reports whether the user may create (Configure), send to
// (Write) or consume from (Read) a destination. A name with wildcards needs the
// right over all that it could match.
func (a *Access) AllowsAddress(op Op, address message.Address) bool {
	if a.groups != nil {
		return a.groups.allows(op, address)
	}
	op = op.coarse()
	exchange, key := address.Route()
	switch {
	case op == Configure:
		return address.Kind == message.Topic || a.matches(op, address.String()) // Nothing is created for a topic.
	case op == Read && exchange == "":
		return a.matches(op, address.String())
	case op == Read && address.Kind == message.Topic && announcesTemporaries(address.Name):
		return true
	case exchange == "":
		exchange = defaultExchange
	case exchange == message.TopicExchange && !a.AllowsTopic(op, exchange, asBindingKey(op, key)):
		return false
	}
	return a.matches(op, exchange)
}

// announcesTemporaries is true of the topics that a JMS client reads in order to connect at all.
func announcesTemporaries(topic string) bool {
	return topic == "ActiveMQ.Advisory.TempQueue" || topic == "ActiveMQ.Advisory.TempTopic"
}

// allowsExchange admits everyone to the exchanges that stand for destinations,
// where the key decides. Any other can reach any destination.
func (g *groupRights) allowsExchange(op Op, name string) bool {
	switch name {
	case "", defaultExchange, message.TopicExchange, message.TempTopicExchange:
		if op != Configure {
			return true
		}
	}
	return g.allowsAll(op)
}
