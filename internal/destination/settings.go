package destination

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/wildcard"
)

// AddressSetting gives values to the addresses that match. An address takes each
// value from the most specific setting that has one.
type AddressSetting struct {
	Match  string
	Values map[string]any // By a name in SettingKeys, and of its Kind's type.
}

// SettingKind is the sort of value that a setting has.
type SettingKind uint8

// The kinds. Of the three that are an int64, -1 means none, or no limit.
const (
	TextSetting   SettingKind = iota // A string, which may be empty.
	FlagSetting                      // A bool.
	FactorSetting                    // A float64.
	CountSetting
	MillisSetting
	BytesSetting
)

// SettingKey describes one address setting.
type SettingKey struct {
	Name    string // As broker.xml spells it.
	Kind    SettingKind
	Choices []string // The only texts allowed, if there are any.
	set     func(*settings, any)
}

// settings is what holds for one address.
type settings struct {
	deadLetters, expiries                grave
	buriesUnrouted                       bool
	maxAttempts                          int64
	redeliveryMillis, maxRedeliverMillis int64
	redeliveryFactor, redeliverySpread   float64

	noExpiry                                       bool
	expiryMillis, minExpiryMillis, maxExpiryMillis int64

	fullPolicy, pageFullPolicy                     string
	maxBytes, maxMessages, pageBytes, pageMessages int64

	createsQueues, createsAddresses, deletesQueues bool
	deleteMillis                                   int64
	addressType, queueType                         string

	exclusive                             bool
	maxConsumers, ringSize, duplicateKeys int64
}

// grave is where an address's dead or expired messages go.
type grave struct {
	address        string
	ownQueue       bool // Each address has a queue there, named with prefix and suffix.
	prefix, suffix string
}

var defaultSettings = settings{
	deadLetters: grave{prefix: "DLQ."}, expiries: grave{prefix: "EXP."}, maxAttempts: 10, redeliveryFactor: 1,
	expiryMillis: -1, createsQueues: true, createsAddresses: true, maxConsumers: -1,
}

func key[T any](name string, kind SettingKind, field func(*settings) *T, choices ...string) SettingKey {
	return SettingKey{name, kind, choices, func(s *settings, value any) { *field(s), _ = value.(T) }}
}

// SettingKeys lists the address settings that Weft applies.
var SettingKeys = []SettingKey{
	key("dead-letter-address", TextSetting, func(s *settings) *string { return &s.deadLetters.address }),
	key("auto-create-dead-letter-resources", FlagSetting, func(s *settings) *bool { return &s.deadLetters.ownQueue }),
	key("dead-letter-queue-prefix", TextSetting, func(s *settings) *string { return &s.deadLetters.prefix }),
	key("dead-letter-queue-suffix", TextSetting, func(s *settings) *string { return &s.deadLetters.suffix }),
	key("send-to-dla-on-no-route", FlagSetting, func(s *settings) *bool { return &s.buriesUnrouted }),
	key("expiry-address", TextSetting, func(s *settings) *string { return &s.expiries.address }),
	key("auto-create-expiry-resources", FlagSetting, func(s *settings) *bool { return &s.expiries.ownQueue }),
	key("expiry-queue-prefix", TextSetting, func(s *settings) *string { return &s.expiries.prefix }),
	key("expiry-queue-suffix", TextSetting, func(s *settings) *string { return &s.expiries.suffix }),
	key("max-delivery-attempts", CountSetting, func(s *settings) *int64 { return &s.maxAttempts }),
	key("redelivery-delay", MillisSetting, func(s *settings) *int64 { return &s.redeliveryMillis }),
	key("max-redelivery-delay", MillisSetting, func(s *settings) *int64 { return &s.maxRedeliverMillis }),
	key("redelivery-delay-multiplier", FactorSetting, func(s *settings) *float64 { return &s.redeliveryFactor }),
	key("redelivery-collision-avoidance-factor", FactorSetting, func(s *settings) *float64 { return &s.redeliverySpread }),
	key("no-expiry", FlagSetting, func(s *settings) *bool { return &s.noExpiry }),
	key("expiry-delay", MillisSetting, func(s *settings) *int64 { return &s.expiryMillis }),
	key("min-expiry-delay", MillisSetting, func(s *settings) *int64 { return &s.minExpiryMillis }),
	key("max-expiry-delay", MillisSetting, func(s *settings) *int64 { return &s.maxExpiryMillis }),
	key("address-full-policy", TextSetting, func(s *settings) *string { return &s.fullPolicy }, "page", "block", "fail", "drop"),
	key("max-size-bytes", BytesSetting, func(s *settings) *int64 { return &s.maxBytes }),
	key("max-size-messages", CountSetting, func(s *settings) *int64 { return &s.maxMessages }),
	key("page-full-policy", TextSetting, func(s *settings) *string { return &s.pageFullPolicy }, "fail", "drop"),
	key("page-limit-bytes", BytesSetting, func(s *settings) *int64 { return &s.pageBytes }),
	key("page-limit-messages", CountSetting, func(s *settings) *int64 { return &s.pageMessages }),
	key("auto-create-queues", FlagSetting, func(s *settings) *bool { return &s.createsQueues }),
	key("auto-create-addresses", FlagSetting, func(s *settings) *bool { return &s.createsAddresses }),
	key("auto-delete-queues", FlagSetting, func(s *settings) *bool { return &s.deletesQueues }),
	key("auto-delete-queues-delay", MillisSetting, func(s *settings) *int64 { return &s.deleteMillis }),
	key("default-address-routing-type", TextSetting, func(s *settings) *string { return &s.addressType }, "anycast", "multicast"),
	key("default-queue-routing-type", TextSetting, func(s *settings) *string { return &s.queueType }, "anycast", "multicast"),
	key("default-exclusive-queue", FlagSetting, func(s *settings) *bool { return &s.exclusive }),
	key("default-max-consumers", CountSetting, func(s *settings) *int64 { return &s.maxConsumers }),
	key("default-ring-size", CountSetting, func(s *settings) *int64 { return &s.ringSize }),
	key("id-cache-size", CountSetting, func(s *settings) *int64 { return &s.duplicateKeys }),
}

const maxSettingBytes = 1 << 50

// CheckSetting reports why the setting called name cannot have value.
func CheckSetting(name string, value any) error {
	i := slices.IndexFunc(SettingKeys, func(k SettingKey) bool { return k.Name == name })
	if i < 0 {
		return fmt.Errorf("there is no setting %q", name)
	}
	switch k := SettingKeys[i]; value := value.(type) {
	case string:
		if k.Choices != nil && !slices.Contains(k.Choices, value) {
			return fmt.Errorf("%.40q is not one of: %s", value, strings.Join(k.Choices, ", "))
		} else if value != "" {
			return CheckAddressName(strings.Replace(value, wildcard.QueueSeparator, ".", 1))
		}
	case float64:
		if !(value >= 0 && value <= 1000) {
			return fmt.Errorf("%v is not from 0 to 1000", value)
		}
	case int64:
		most := cmp.Or(map[SettingKind]int64{MillisSetting: broker.MaxMillis, BytesSetting: maxSettingBytes}[k.Kind], math.MaxInt32)
		if value < -1 || value > most {
			return fmt.Errorf("%d is not from -1 to %d", value, most)
		}
	}
	return nil
}

type settingRow struct {
	AddressSetting
	pattern wildcard.Pattern
}

func (m *model) settingsOf(address string) *settings {
	s := defaultSettings
	for _, row := range m.settings {
		if !row.pattern.Matches(address) {
			continue
		}
		for _, k := range SettingKeys {
			if value, given := row.Values[k.Name]; given {
				k.set(&s, value)
			}
		}
	}
	return &s
}
