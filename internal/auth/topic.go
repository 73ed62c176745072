package auth

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strings"
)

// TopicPermission holds the patterns of the routing keys with which a user may
// publish to a topic exchange, and bind from it. In them {username} and {vhost}
// stand for those names, and {client_id} for what ForClient is given. An empty pattern admits only the empty key.
type TopicPermission struct {
	Write, Read string
}

// CheckTopicPattern reports why pattern cannot serve in a TopicPermission of user in vhost.
func CheckTopicPattern(pattern, user, vhost string) error {
	_, err := compileTopicRule(pattern, user, vhost)
	return err
}

func compileTopicRule(pattern, user, vhost string) (rule, error) {
	// Escaped, or the user "a.b" could use the topics of "axb".
	variables := strings.NewReplacer("{username}", regexp.QuoteMeta(user), "{vhost}", regexp.QuoteMeta(vhost))
	pattern = variables.Replace(cmp.Or(pattern, "^$"))
	r, err := compileRule(pattern)
	if strings.Contains(pattern, clientVariable) {
		r.forClient = pattern
	}
	return r, err
}

const clientVariable = "{client_id}"

// ForClient returns the rights of a connection that has an MQTT client identifier.
func (a *Access) ForClient(id string) *Access {
	own := a
	for exchange, rules := range a.topics {
		for op, r := range rules {
			if r.forClient == "" {
				continue
			}
			if own == a {
				own = new(*a)
				own.topics = maps.Clone(a.topics)
			}
			filled := *own.topics[exchange]
			filled[op], _ = compileRule(strings.ReplaceAll(r.forClient, clientVariable, regexp.QuoteMeta(id))) // A rule that fails denies.
			own.topics[exchange] = &filled
		}
	}
	return own
}

func (a *Access) narrowed(topics map[string]TopicPermission, user, vhost string) (*Access, error) {
	narrow := *a
	narrow.topics = make(map[string]*[Read + 1]rule, len(topics))
	for exchange, p := range topics {
		rules := new([Read + 1]rule)
		for op, pattern := range map[Op]string{Write: p.Write, Read: p.Read} {
			var err error
			if rules[op], err = compileTopicRule(pattern, user, vhost); err != nil {
				return nil, fmt.Errorf("topics of %q: %s: %w", exchange, op, err)
			}
		}
		narrow.topics[exchange] = rules
	}
	return &narrow, nil
}

// HasTopicRules reports whether AllowsTopic can refuse anything.
func (a *Access) HasTopicRules() bool { return len(a.topics) > 0 }

// AllowsTopic reports whether the user may publish to an exchange with key
// (Write), or bind from it with key (Read). Ask it of topic exchanges only.
func (a *Access) AllowsTopic(op Op, exchange, key string) bool {
	rules := a.topics[exchange]
	return rules == nil || rules[op].matches(key)
}

// AllowsEveryTopic is AllowsTopic for when the keys are not known beforehand.
func (a *Access) AllowsEveryTopic(op Op, exchange string) bool {
	rules := a.topics[exchange]
	return rules == nil || rules[op].all
}

// AllowsEverything reports whether the user has the right op over every queue, exchange and topic.
func (a *Access) AllowsEverything(op Op) bool {
	if a.groups != nil {
		return a.groups.allowsAll(op)
	}
	for exchange := range a.topics {
		if !a.AllowsEveryTopic(op, exchange) {
			return false
		}
	}
	return a.rules[op].all
}

// asBindingKey spells a subscription's wildcard as topic permissions know it.
func asBindingKey(op Op, topic string) string {
	if op == Read && (topic == ">" || strings.HasSuffix(topic, ".>")) {
		return topic[:len(topic)-1] + "#"
	}
	return topic
}
