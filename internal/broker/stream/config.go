package stream

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/broker/stream/records"
)

// Config is the settings in which a stream differs from the defaults, by Kafka's names.
type Config map[string]string

// The settings that others have reason to name.
const (
	RetentionMillis = "retention.ms"
	RetentionBytes  = "retention.bytes"
	MaxMessageBytes = "max.message.bytes"
	CleanupPolicy   = "cleanup.policy"
	MinReplicas     = "min.insync.replicas"
)

// Key describes a setting.
type Key struct {
	Name, Default string
	Kind          Kind
	read          func(s *settings, value string) error
}

// Kind is the type of a setting's value, by Kafka's number.
type Kind int8

// The kinds.
const (
	Boolean Kind = 1
	Text    Kind = 2
	Int     Kind = 3
	Long    Kind = 5
	Double  Kind = 6
	List    Kind = 7
)

// settings is what a Config means. A negative retention is none.
type settings struct {
	config, imposed Config

	deletes, compacts               bool
	retentionMillis, retentionBytes int64
	maxBatchBytes                   int64
	stamps, recodes                 bool
	codec                           records.Codec

	earlyMillis, lateMillis, offMillis int64 // How far a timestamp may be from the broker's clock.

	tombstoneMillis, minLagMillis, maxLagMillis, rollMillis int64
	dirtyRatio                                              float64
}

const (
	unbounded = "9223372036854775807"
	week      = "604800000"
)

// Keys lists every setting, by name. Those that set nothing bound or tune what
// Weft does not have: segments, delayed syncs, stale replicas, remote storage and old formats.
var Keys = []Key{
	{CleanupPolicy, "delete", List, readCleanup},
	{"compression.type", "producer", Text, choice(func(s *settings, i int) { s.codec, s.recodes = records.Codec(i), i <= int(records.Zstd) },
		"uncompressed", "gzip", "snappy", "lz4", "zstd", "producer")},
	long("delete.retention.ms", "86400000", 0, func(s *settings, n int64) { s.tombstoneMillis = n }),
	long("file.delete.delay.ms", "60000", 0, nil),
	long("flush.messages", "1", 1, nil),
	long("flush.ms", "0", 0, nil),
	{"follower.replication.throttled.replicas", "", List, readNothing},
	integer("index.interval.bytes", "4096", 0, nil),
	{"leader.replication.throttled.replicas", "", List, readNothing},
	long("local.retention.bytes", "-2", -2, nil),
	long("local.retention.ms", "-2", -2, nil),
	long("max.compaction.lag.ms", unbounded, 1, func(s *settings, n int64) { s.maxLagMillis = n }),
	integer(MaxMessageBytes, "1048588", 0, func(s *settings, n int64) { s.maxBatchBytes = n }),
	{"message.downconversion.enable", "false", Boolean, choice(nil, "false", "true")},
	{"message.format.version", "2.8-IV1", Text, readFormat},
	long("message.timestamp.after.max.ms", unbounded, 0, func(s *settings, n int64) { s.lateMillis = n }),
	long("message.timestamp.before.max.ms", unbounded, 0, func(s *settings, n int64) { s.earlyMillis = n }),
	long("message.timestamp.difference.max.ms", unbounded, 0, func(s *settings, n int64) { s.offMillis = n }),
	{"message.timestamp.type", "CreateTime", Text, choice(func(s *settings, i int) { s.stamps = i == 1 }, "CreateTime", "LogAppendTime")},
	{"min.cleanable.dirty.ratio", "0.5", Double, readRatio},
	long("min.compaction.lag.ms", "0", 0, func(s *settings, n int64) { s.minLagMillis = n }),
	integer(MinReplicas, "1", 1, nil),
	{"preallocate", "false", Boolean, choice(nil, "false", "true")},
	{"remote.storage.enable", "false", Boolean, choice(nil, "false")},
	long(RetentionBytes, "-1", math.MinInt64, func(s *settings, n int64) { s.retentionBytes = n }),
	long(RetentionMillis, week, -1, func(s *settings, n int64) { s.retentionMillis = n }),
	integer("segment.bytes", "1073741824", 14, nil),
	integer("segment.index.bytes", "10485760", 4, nil),
	long("segment.jitter.ms", "0", 0, nil),
	long("segment.ms", week, 1, func(s *settings, n int64) { s.rollMillis = n }),
	{"unclean.leader.election.enable", "false", Boolean, choice(nil, "false", "true")},
}

// Lookup returns the setting of a name.
func Lookup(name string) (Key, bool) {
	i, found := slices.BinarySearchFunc(Keys, name, func(k Key, name string) int { return strings.Compare(k.Name, name) })
	if !found {
		return Key{}, false
	}
	return Keys[i], true
}

// Check returns an ErrConfig that names the first setting that is unknown or wrong.
func (c Config) Check() error {
	_, err := c.under(nil)
	return err
}

// under returns what the settings mean once those that are imposed have replaced them.
func (c Config) under(imposed Config) (*settings, error) {
	const maxValueBytes = 100
	s := &settings{config: c, imposed: imposed}
	for _, k := range Keys {
		_ = k.read(s, k.Default) // A test checks the defaults.
	}
	for _, layer := range []Config{c, imposed} {
		for _, name := range slices.Sorted(maps.Keys(layer)) {
			k, known := Lookup(name)
			if !known {
				return nil, fmt.Errorf("%w: a stream has no setting %.100q", ErrConfig, name)
			} else if len(layer[name]) > maxValueBytes {
				return nil, fmt.Errorf("%w: the value of %s is longer than %d bytes", ErrConfig, name, maxValueBytes)
			} else if err := k.read(s, strings.TrimSpace(layer[name])); err != nil {
				return nil, fmt.Errorf("%w: %s cannot be %q: %w", ErrConfig, name, layer[name], err)
			}
		}
	}
	if s.minLagMillis > s.maxLagMillis {
		return nil, fmt.Errorf("%w: min.compaction.lag.ms is above max.compaction.lag.ms", ErrConfig)
	}
	return s, nil
}

func long(name, value string, least int64, set func(*settings, int64)) Key {
	return Key{name, value, Long, number(least, math.MaxInt64, set)}
}

func integer(name, value string, least int64, set func(*settings, int64)) Key {
	return Key{name, value, Int, number(least, math.MaxInt32, set)}
}

func number(least, most int64, set func(*settings, int64)) func(*settings, string) error {
	return func(s *settings, value string) error {
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil || n < least || n > most {
			return fmt.Errorf("expected a whole number from %d to %d", least, most)
		} else if set != nil {
			set(s, n)
		}
		return nil
	}
}

func choice(set func(*settings, int), options ...string) func(*settings, string) error {
	return func(s *settings, value string) error {
		i := slices.IndexFunc(options, func(option string) bool { return strings.EqualFold(option, value) })
		if i < 0 {
			return fmt.Errorf("expected %s", strings.Join(options, " or "))
		} else if set != nil {
			set(s, i)
		}
		return nil
	}
}

func readCleanup(s *settings, value string) error {
	s.deletes, s.compacts = false, false
	read := choice(func(s *settings, i int) { s.deletes, s.compacts = s.deletes || i == 0, s.compacts || i == 1 }, "delete", "compact")
	for item := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == ' ' }) {
		if err := read(s, item); err != nil {
			return err
		}
	}
	return nil
}

func readNothing(_ *settings, value string) error {
	if value != "" {
		return errors.New("expected an empty list")
	}
	return nil
}

func readRatio(s *settings, value string) (err error) {
	if s.dirtyRatio, err = strconv.ParseFloat(value, 64); err != nil || !(s.dirtyRatio >= 0 && s.dirtyRatio <= 1) {
		return errors.New("expected a number from 0 to 1")
	}
	return nil
}

func readFormat(_ *settings, value string) error {
	var major, minor int
	if _, err := fmt.Sscanf(value, "%d.%d", &major, &minor); err != nil || major == 0 && minor < 11 {
		return errors.New("expected 0.11 or later")
	}
	return nil
}
