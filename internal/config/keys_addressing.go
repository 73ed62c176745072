package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/wildcard"
)

// This file reads the keys of Artemis's address model.

// MaxAddressRules bounds each of the address settings, the diverts and the rules on who may use addresses.
const MaxAddressRules = 1024

// Detectable lists Artemis's names for what an Auto listener may be limited to.
// Weft serves amqp, mqtt, openwire and stomp, and takes links whatever is listed.
var Detectable = []string{"amqp", "core", "hornetq", "mqtt", "openwire", "stomp"}

// ArtemisFacts is what a broker.xml says in terms that a Config does not keep.
type ArtemisFacts struct {
	Name          string // Config.Name may differ, where this would not tell brokers apart.
	Announces     string // HOST:PORT of the first cluster connection's own connector.
	LoadBalancing string // Of that connection.
}

// Allows reports whether an Auto listener is to detect one of Detectable.
func (l Listener) Allows(protocol string) bool {
	return l.Only == "" || slices.Contains(strings.Split(l.Only, ","), protocol)
}

// routings maps the values of a divert's routing, other than "pass".
var routings = []string{destination.NoHint: "strip", destination.Anycast: "anycast", destination.Multicast: "multicast"}

func readAcceptor(t *table, l *Listener) {
	if l.Protocol == Auto {
		l.Only = strings.ToLower(strings.Join(t.texts("only", oneOf(Detectable...)), ","))
		t.refuseEmpty("only")
	}
	l.Prefixes = destination.Prefixes{Anycast: t.text("anycast_prefix", CheckName), Multicast: t.text("multicast_prefix", CheckName)}
}

// readAddressing reads [addressing].
func readAddressing(t *table, rules *destination.Rules) {
	t.table("addressing", func(t *table) {
		m := &destination.Addressing{Wildcards: readWildcards(t)}
		t.tables("address", func(t *table) { m.Addresses = append(m.Addresses, readAddress(t)) })
		t.tables("setting", func(t *table) { m.Settings = append(m.Settings, readAddressSetting(t)) })
		t.tables("divert", func(t *table) { m.Diverts = append(m.Diverts, readDivert(t)) })
		if max(len(m.Settings), len(m.Diverts)) > MaxAddressRules {
			t.problem("", "the limit is %d settings and as many diverts", MaxAddressRules)
		}
		rules.Addressing = m
		t.check(destination.Rules{Addressing: m})
	})
	for _, other := range []string{"policy", "virtual_topic", "composite"} {
		t.exclusive(other, "addressing")
	}
}

func readWildcards(t *table) wildcard.Syntax {
	s := wildcard.Syntax{Delimiter: t.text("delimiter", nil), SingleWord: t.text("single_word", nil), AnyWords: t.text("any_words", nil)}
	if err := s.Check(); err != nil {
		t.problem("", "%v", err)
	}
	return s
}

func readAddress(t *table) destination.Address {
	t.require("name")
	a := destination.Address{Name: t.text("name", destination.CheckAddressName), Anycast: t.flag("anycast", false), Multicast: t.flag("multicast", false)}
	t.tables("queue", func(t *table) {
		t.require("name")
		q := destination.AddressQueue{
			Name: t.text("name", destination.CheckAddressName), Multicast: t.flag("multicast", a.Multicast && !a.Anycast),
			Filter: t.text("filter", destination.CheckFilter), Transient: !t.flag("durable", true),
			MaxConsumers: t.limit("max_consumers"), RingSize: t.limit("ring_size"),
		}
		if exclusive := t.flag("exclusive", false); t.has("exclusive") {
			q.Exclusive = &exclusive
		}
		a.Queues = append(a.Queues, q)
	})
	for _, q := range a.Queues {
		a.Anycast, a.Multicast = a.Anycast || !q.Multicast, a.Multicast || q.Multicast
	}
	return a
}

// limit returns a whole number from -1 up, or nil if there is none.
func (t *table) limit(key string) *int64 {
	value, written := t.get(key)
	if number, ok := value.(int64); ok && number >= -1 {
		return &number
	} else if written {
		t.problem(key, "must be a whole number without quotes, or -1 for no limit")
	}
	return nil
}

func settingKey(name string) string { return strings.ReplaceAll(name, "-", "_") }

func readAddressSetting(t *table) destination.AddressSetting {
	t.require("match")
	s := destination.AddressSetting{Match: t.text("match", CheckName), Values: map[string]any{}}
	for _, k := range destination.SettingKeys {
		key := settingKey(k.Name)
		if _, written := t.get(key); !written {
			continue
		}
		s.Values[k.Name] = t.setting(key, k)
		if err := destination.CheckSetting(k.Name, s.Values[k.Name]); err != nil {
			t.problem(key, "%v", err)
		}
	}
	return s
}

func (t *table) setting(key string, k destination.SettingKey) any {
	switch value := t.values[key]; {
	case k.Choices != nil:
		return strings.ToLower(t.affixOr(key, ""))
	case k.Kind == destination.TextSetting:
		return t.affixOr(key, "")
	case k.Kind == destination.FlagSetting:
		return t.flag(key, false)
	case k.Kind == destination.FactorSetting:
		factor, ok := value.(float64)
		if whole, isWhole := value.(int64); isWhole {
			return float64(whole)
		} else if !ok {
			t.problem(key, "must be a number, without quotes")
		}
		return factor
	case k.Kind == destination.MillisSetting:
		if d := t.timeout(key, 0, 10*MostDuration); d != Never {
			return d.Milliseconds()
		}
	case k.Kind == destination.BytesSetting && value != int64(-1):
		return t.size(key, 0, mostBytes)
	default:
		if limit := t.limit(key); limit != nil {
			return *limit
		}
	}
	return int64(-1)
}

func readDivert(t *table) destination.Divert {
	t.require("name", "address", "to")
	t.refuseEmpty("to")
	routing := t.choice("routing", append([]string{"pass"}, routings...)...)
	return destination.Divert{
		Name: t.text("name", CheckName), Address: t.text("address", destination.CheckAddressName), To: t.texts("to", nil),
		Filter: t.text("filter", destination.CheckFilter), Exclusive: t.flag("exclusive", false),
		Routing: destination.Hint(max(0, slices.Index(routings, routing))), KeepsRouting: routing == "pass",
	}
}

// rightKeys maps the keys of an [[authorization.addresses.rule]].
var rightKeys = map[string]auth.Op{
	"send": auth.Write, "consume": auth.Read, "browse": auth.Browse, "create_address": auth.CreateAddress, "create_durable_queue": auth.CreateDurableQueue,
	"delete_durable_queue": auth.DeleteDurableQueue, "create_non_durable_queue": auth.CreateNonDurableQueue,
}

func readAddressRights(t *table) *auth.AddressRights {
	rights := &auth.AddressRights{Wildcards: readWildcards(t), TemporaryNamespace: t.text("temporary_namespace", CheckName)}
	t.tables("rule", func(t *table) {
		t.require("match")
		rule := auth.AddressRule{Match: t.text("match", CheckName), Roles: map[auth.Op][]string{}}
		for _, key := range slices.Sorted(maps.Keys(rightKeys)) {
			if roles := t.texts(key, CheckName); roles != nil {
				rule.Roles[rightKeys[key]] = roles
			}
		}
		rights.Rules = append(rights.Rules, rule)
	})
	if len(rights.Rules) > MaxAddressRules {
		t.problem("rule", "is written %d times, and the limit is %d", len(rights.Rules), MaxAddressRules)
	}
	return rights
}
