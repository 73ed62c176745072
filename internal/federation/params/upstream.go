package params

import (
	"encoding/json"
	"fmt"
	"math"
	"time"
)

// The defaults that upstreams and shovels share.
const (
	DefaultPrefetch       = 1000
	DefaultReconnectDelay = 5 * time.Second
)

// Unset is the value of a number that was not given, where zero has a meaning.
const Unset = -1

// Upstream is a site to federate from.
type Upstream struct {
	Name            string
	URIs            []URI
	Exchange, Queue string // Empty for the downstream's own name.
	ConsumerTag     string
	Prefetch        int // Zero is no limit.
	ReconnectDelay  time.Duration
	AckMode         AckMode
	TrustUserID     bool
	MaxHops         int

	// These describe the queue that holds a federated exchange's messages upstream.
	ExpiresMillis, MessageTTLMillis int64 // Or Unset.
	QueueType                       string
	CleanupMode                     string

	BindNoWait bool
	ChannelUse string
}

// KeepsResources reports whether a removed link leaves its queue upstream.
func (u Upstream) KeepsResources() bool { return u.CleanupMode == "never" }

// SingleChannel reports whether commands and messages share a channel.
func (u Upstream) SingleChannel() bool { return u.ChannelUse == "single" }

// ParseUpstream reads the value of the upstream called name in vhost.
func ParseUpstream(vhost, name string, value json.RawMessage) (Upstream, error) {
	tag := "federation-link-" + name
	u := Upstream{
		Name: name, ConsumerTag: tag[:min(len(tag), maxNameBytes)], Prefetch: DefaultPrefetch, ReconnectDelay: DefaultReconnectDelay,
		AckMode: OnConfirm, MaxHops: 1, ExpiresMillis: Unset, MessageTTLMillis: Unset, QueueType: "classic",
	}
	f := readFields(value)
	f.require("uri")
	u.read(f, vhost)
	if err := f.end(); err != nil {
		return Upstream{}, err
	}
	return u, nil
}

func (u *Upstream) read(f *fields, vhost string) {
	f.uris("uri", vhost, &u.URIs)
	f.name("exchange", &u.Exchange)
	f.name("queue", &u.Queue)
	f.name("consumer-tag", &u.ConsumerTag)
	integer(f, "prefetch-count", 0, maxPrefetch, &u.Prefetch)
	f.seconds("reconnect-delay", &u.ReconnectDelay)
	choice(f, "ack-mode", &u.AckMode, OnConfirm, OnPublish, NoAck)
	f.flag("trust-user-id", &u.TrustUserID)
	integer(f, "max-hops", 0, math.MaxInt16, &u.MaxHops)
	integer(f, "expires", 1, maxMillis, &u.ExpiresMillis)
	integer(f, "message-ttl", 0, maxMillis, &u.MessageTTLMillis)
	choice(f, "queue-type", &u.QueueType, "classic", "quorum")
	choice(f, "resource-cleanup-mode", &u.CleanupMode, "default", "never")
	f.flag("bind-nowait", &u.BindNoWait)
	choice(f, "channel-use-mode", &u.ChannelUse, "multiple", "single")
}

// Member is one entry of an upstream set.
type Member struct {
	Upstream string

	vhost     string
	overrides map[string]any
}

// Over returns the member's upstream with the member's own keys applied.
func (m Member) Over(u Upstream) Upstream {
	u.read(&fields{values: m.overrides}, m.vhost)
	return u
}

// ParseSet reads the value of an upstream set in vhost.
func ParseSet(vhost string, value json.RawMessage) (members []Member, err error) {
	var decoded any
	if err := decode(value, &decoded); err != nil {
		return nil, err
	}
	entries, ok := decoded.([]any)
	if !ok {
		return nil, fmt.Errorf(`the value should be a list such as [{"upstream": "NAME"}], and is %s`, describe(decoded))
	}
	for i, entry := range entries {
		f := fieldsOf("it", entry)
		m := Member{vhost: vhost, overrides: f.values}
		f.require("upstream")
		f.name("upstream", &m.Upstream)
		new(Upstream).read(f, vhost)
		if err := f.end(); err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
		members = append(members, m)
	}
	return members, nil
}
