package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The keys that are in force. A number's value in an Effective is an int64, and
// any other's is a string.
const (
	AlternateExchange         = "alternate-exchange"
	ConsumerTimeout           = "consumer-timeout"
	DeadLetterExchange        = "dead-letter-exchange"
	DeadLetterRoutingKey      = "dead-letter-routing-key"
	DeadLetterStrategy        = "dead-letter-strategy"
	DeliveryLimit             = "delivery-limit"
	Expires                   = "expires"
	FederationUpstream        = "federation-upstream"
	FederationUpstreamPattern = "federation-upstream-pattern"
	FederationUpstreamSet     = "federation-upstream-set"
	MaxAge                    = "max-age"
	MaxLength                 = "max-length"
	MaxLengthBytes            = "max-length-bytes"
	MessageTTL                = "message-ttl"
	Overflow                  = "overflow"
	PublishExchange           = "publish-exchange"
	PublishRoutingKey         = "publish-routing-key"
)

// key is what is known of one key of a definition.
type key struct {
	read func(any) (any, error)
	// merge settles between a policy's value and an operator policy's. Only keys
	// that have it may be in an operator policy.
	merge func(value, operator any) any
	// excludes are the kinds that a policy with this key does not govern at all.
	excludes kinds
	idle     string // Why it has no effect, if it has none.
}

const (
	notMirrored   = "a single broker keeps one copy, and a cell (weft serve --cell) replicates every durable queue with no policy"
	notReplicated = "a queue lives on the broker where it is declared, and so on every node if that is a cell"
	alwaysPaged   = "every queue keeps only its head in memory"

	maxSegmentBytes = 3_000_000_000
)

var (
	count    = integer(0, math.MaxInt64)
	locators = choice("client-local", "balanced", "random", "least-leaders", "min-masters")
)

var keys = map[string]key{
	AlternateExchange:    {read: name},
	ConsumerTimeout:      {read: count},
	DeadLetterExchange:   {read: name, excludes: streams},
	DeadLetterRoutingKey: {read: name, excludes: streams},
	DeadLetterStrategy:   {read: choice("at-most-once", "at-least-once"), excludes: classicQueues | streams},
	DeliveryLimit:        {read: integer(math.MinInt64, math.MaxInt64), merge: stricter, excludes: classicQueues | streams},
	Expires:              {read: integer(1, math.MaxInt64), merge: stricter, excludes: streams},
	MaxLength:            {read: count, merge: stricter, excludes: streams},
	MaxLengthBytes:       {read: count, merge: stricter},
	MessageTTL:           {read: count, merge: stricter, excludes: streams},
	Overflow:             {read: choice("drop-head", "reject-publish", "reject-publish-dlx"), merge: operators, excludes: streams},

	MaxAge:            {read: age, excludes: classicQueues | quorumQueues},
	PublishExchange:   {read: name, excludes: exchanges | classicQueues | quorumQueues},
	PublishRoutingKey: {read: name, excludes: exchanges | classicQueues | quorumQueues},

	FederationUpstream:        {read: text},
	FederationUpstreamPattern: {read: pattern},
	FederationUpstreamSet:     {read: text},

	"max-in-memory-bytes":  {read: count, merge: stricter, excludes: classicQueues | streams, idle: alwaysPaged},
	"max-in-memory-length": {read: count, merge: stricter, excludes: classicQueues | streams, idle: alwaysPaged},
	"queue-mode":           {read: choice("default", "lazy"), excludes: quorumQueues | streams, idle: alwaysPaged},
	"queue-version":        {read: integer(1, 2), merge: operators, idle: "Weft has one format for queues"},

	"initial-cluster-size": {read: count, excludes: classicQueues | quorumQueues, idle: notReplicated},
	"queue-leader-locator": {read: locators, idle: notReplicated},
	"queue-master-locator": {read: locators, merge: operators, excludes: quorumQueues | streams, idle: notReplicated},
	"target-group-size":    {read: integer(1, math.MaxInt64), merge: larger, excludes: classicQueues | streams, idle: notReplicated},

	"stream-filter-size-bytes":      {read: integer(16, math.MaxUint8), idle: "a stream's filters are exact"},
	"stream-max-segment-size-bytes": {read: integer(0, maxSegmentBytes), excludes: classicQueues | quorumQueues, idle: "a stream is trimmed batch by batch"},

	"ha-mode":                {read: anything, merge: operators, idle: notMirrored},
	"ha-params":              {read: anything, merge: operators, idle: notMirrored},
	"ha-promote-on-failure":  {read: anything, idle: notMirrored},
	"ha-promote-on-shutdown": {read: anything, idle: notMirrored},
	"ha-sync-batch-size":     {read: anything, idle: notMirrored},
	"ha-sync-mode":           {read: anything, merge: operators, idle: notMirrored},
}

// Stricter returns the lower of two limits. A negative one is no limit.
func Stricter(a, b int64) int64 {
	if a < 0 || b < 0 {
		return max(a, b)
	}
	return min(a, b)
}

func stricter(value, operator any) any { return Stricter(value.(int64), operator.(int64)) }

func larger(value, operator any) any { return max(value.(int64), operator.(int64)) }

func operators(_, operator any) any { return operator }

func anything(value any) (any, error) { return value, nil }

func integer(least, most int64) func(any) (any, error) {
	return func(value any) (any, error) {
		n, ok := wholeNumber(value)
		switch {
		case !ok:
			return nil, errors.New("expected an integer of at most 64 bits")
		case n < least:
			return nil, fmt.Errorf("the least is %d", least)
		case n > most:
			return nil, fmt.Errorf("the most is %d", most)
		}
		return n, nil
	}
}

func wholeNumber(value any) (int64, bool) {
	switch n := value.(type) {
	case int:
		return int64(n), true
	case int64:
		return n, true
	case float64:
		return int64(n), n == math.Trunc(n) && math.Abs(n) < 1<<63
	case json.Number:
		whole, err := n.Int64()
		return whole, err == nil
	}
	return 0, false
}

func text(value any) (any, error) {
	if _, ok := value.(string); !ok {
		return nil, errors.New("expected a string")
	}
	return value, nil
}

// name reads what must fit AMQP's short string.
func name(value any) (any, error) {
	if s, _ := value.(string); len(s) > math.MaxUint8 {
		return nil, errors.New("longer than 255 bytes")
	}
	return text(value)
}

func pattern(value any) (any, error) {
	s, _ := value.(string)
	if _, err := CompilePattern(s); err != nil {
		return nil, err
	}
	return text(value)
}

var ageUnits = map[string]int64{"s": 1, "m": 60, "h": 3600, "D": 86400, "M": 30 * 86400, "Y": 365 * 86400}

// AgeMillis reads an age such as "7D". One beyond any clock is cut to fit.
func AgeMillis(text string) (int64, error) {
	unit := strings.TrimLeft(text, "0123456789")
	n, _ := strconv.ParseInt(strings.TrimSuffix(text, unit), 10, 64) // It gives the highest for what is too high.
	if n == 0 || ageUnits[unit] == 0 {
		return 0, errors.New("expected a number and one of the units Y, M, D, h, m and s")
	}
	millis := 1000 * ageUnits[unit]
	return min(n, math.MaxInt64/2/millis) * millis, nil
}

func age(value any) (any, error) {
	text, _ := value.(string)
	_, err := AgeMillis(text)
	return value, err
}

func choice(options ...string) func(any) (any, error) {
	return func(value any) (any, error) {
		if s, _ := value.(string); !slices.Contains(options, s) {
			return nil, errors.New("expected " + strings.Join(options, " or "))
		}
		return value, nil
	}
}

// show gives a value as its author wrote it, cut to fit a message.
func show(value any) string {
	encoded, _ := json.Marshal(value)
	return fmt.Sprintf("%.100s", encoded)
}
