package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/wildcard"
)

func (w *writer) acceptor(l Listener) {
	if l.Only != "" {
		w.list("only", strings.Split(l.Only, ","))
	}
	w.text("anycast_prefix", l.Prefixes.Anycast)
	w.text("multicast_prefix", l.Prefixes.Multicast)
}

func (w *writer) wildcards(s wildcard.Syntax) {
	w.text("delimiter", s.Delimiter)
	w.text("single_word", s.SingleWord)
	w.text("any_words", s.AnyWords)
}

func (w *writer) addressing(m *destination.Addressing) {
	if m == nil {
		return
	}
	w.table("[addressing]")
	w.wildcards(m.Wildcards)
	for _, a := range m.Addresses {
		w.address(a)
	}
	for _, s := range m.Settings {
		w.table("[[addressing.setting]]")
		w.text("match", s.Match)
		for _, k := range destination.SettingKeys {
			if value, given := s.Values[k.Name]; given {
				w.setting(k, value)
			}
		}
	}
	for _, d := range m.Diverts {
		w.table("[[addressing.divert]]")
		w.text("name", d.Name)
		w.text("address", d.Address)
		w.list("to", d.To)
		w.text("filter", d.Filter)
		w.flag("exclusive", d.Exclusive, false)
		if d.KeepsRouting {
			w.text("routing", "pass")
		} else if d.Routing != destination.NoHint {
			w.text("routing", routings[d.Routing])
		}
	}
}

func (w *writer) address(a destination.Address) {
	w.table("[[addressing.address]]")
	w.text("name", a.Name)
	w.flag("anycast", a.Anycast, false)
	w.flag("multicast", a.Multicast, false)
	for _, q := range a.Queues {
		w.table("[[addressing.address.queue]]")
		w.text("name", q.Name)
		w.flag("multicast", q.Multicast, a.Multicast && !a.Anycast)
		w.text("filter", q.Filter)
		w.flag("durable", !q.Transient, true)
		if q.Exclusive != nil {
			w.value("exclusive", *q.Exclusive)
		}
		if q.MaxConsumers != nil {
			w.value("max_consumers", *q.MaxConsumers)
		}
		if q.RingSize != nil {
			w.value("ring_size", *q.RingSize)
		}
	}
}

func (w *writer) setting(k destination.SettingKey, value any) {
	switch n, _ := value.(int64); {
	case k.Kind == destination.MillisSetting && n < 0:
		w.duration(settingKey(k.Name), Never)
	case k.Kind == destination.MillisSetting:
		w.value(settingKey(k.Name), fmt.Sprint(time.Duration(n)*time.Millisecond))
	case k.Kind == destination.BytesSetting && n > 0:
		w.size(settingKey(k.Name), n)
	default:
		w.value(settingKey(k.Name), value)
	}
}

func (w *writer) addressRights(rights *auth.AddressRights) {
	if rights == nil {
		return
	}
	w.table("[authorization.addresses]")
	w.wildcards(rights.Wildcards)
	w.text("temporary_namespace", rights.TemporaryNamespace)
	for _, rule := range rights.Rules {
		w.table("[[authorization.addresses.rule]]")
		w.text("match", rule.Match)
		for _, key := range slices.Sorted(maps.Keys(rightKeys)) {
			w.list(key, rule.Roles[rightKeys[key]])
		}
	}
}

// String returns the mode as weft.toml names it.
func (b Balancing) String() string { return balancings[b] }
