package rabbitmq

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/weftmq/weft/internal/config"
)

// Each method that reads a value takes a nil setting for one that is not written.
// No message quotes a value, since a secret can stand under any key.

func (r *reader) note(s *setting, verdict config.Verdict, reason string) {
	r.Findings = append(r.Findings, config.Finding{File: s.file, Line: s.line, Setting: s.key, Verdict: verdict, Reason: reason})
}

func (r *reader) refuse(s *setting, format string, args ...any) {
	if strings.HasPrefix(s.value, `"`) {
		format += "; double quotes count as part of a value"
	}
	r.note(s, config.Refused, fmt.Sprintf(format, args...))
}

// take returns the first of the keys that is written, and notes that it outranks the others.
func (r *reader) take(keys ...string) (first *setting) {
	for _, key := range keys {
		s := r.byKey[key]
		if s == nil || s.used {
			continue
		}
		if s.used = true; first == nil {
			first = s
		} else {
			r.note(s, config.Meaningless, first.key+" outranks it")
		}
	}
	return first
}

// takeUnder returns the settings with one more word after prefix, in the order of their lines.
func (r *reader) takeUnder(prefix string) (found []*setting) {
	for _, s := range r.settings {
		if rest, ok := strings.CutPrefix(s.key, prefix+"."); ok && !s.used && !strings.Contains(strings.ReplaceAll(rest, `\.`, ""), ".") {
			s.used, found = true, append(found, s)
		}
	}
	return found
}

// after returns the word that follows prefix in the key.
func (s *setting) after(prefix string) string {
	return strings.ReplaceAll(strings.TrimPrefix(s.key, prefix+"."), `\.`, ".")
}

// anyUnder returns the first setting whose key starts with prefix, or nil.
func (r *reader) anyUnder(prefix string) *setting {
	for _, s := range r.settings {
		if strings.HasPrefix(s.key, prefix+".") {
			return s
		}
	}
	return nil
}

func (r *reader) text(s *setting, fallback string, check func(string) error) string {
	if s == nil {
		return fallback
	}
	if err := check(s.value); err != nil {
		r.refuse(s, "%v", err)
	}
	return s.value
}

func (r *reader) secret(s *setting, fallback string) string {
	if s == nil {
		return fallback
	}
	if strings.HasPrefix(s.value, "encrypted:") {
		r.refuse(s, "Weft cannot decrypt a value; give it as $(VARIABLE) or $(<FILE)")
	} else if s.value == "" {
		r.refuse(s, "the value is empty")
	}
	return s.value
}

func (r *reader) choice(s *setting, fallback string, choices ...string) string {
	if s == nil {
		return fallback
	}
	if value := strings.ToLower(s.value); slices.Contains(choices, value) {
		return value
	}
	r.refuse(s, "must be %s", strings.Join(choices, " or "))
	return fallback
}

func (r *reader) flag(s *setting, fallback bool) bool {
	value := r.choice(s, strconv.FormatBool(fallback), "true", "false", "on", "off")
	return value == "true" || value == "on"
}

// number returns 0 for a value that is not written, or is refused.
func (r *reader) number(s *setting, least, most int64) int64 {
	if s == nil {
		return 0
	}
	n, err := strconv.ParseInt(s.value, 10, 64)
	if err != nil || n < least || n > most {
		r.refuse(s, "must be a whole number from %d to %d", least, most)
		return 0
	}
	return n
}

// size reads bytes. As in RabbitMQ, MB is a power of ten, and Mi or MiB one of two.
func (r *reader) size(s *setting) int64 {
	if s == nil {
		return 0
	}
	n, err := humanize.ParseBytes(s.value)
	if err != nil || n > 1<<50 || strings.Contains(s.value, ",") {
		r.refuse(s, "must be a size, such as 512MB or 2GiB")
		return 0
	}
	return int64(n)
}

// share reads a multiple of the machine's memory, and returns it in bytes.
func (r *reader) share(s *setting, most float64) int64 {
	factor, err := strconv.ParseFloat(s.value, 64)
	if err != nil || math.IsNaN(factor) || factor < 0 || factor > most {
		r.refuse(s, "must be a number from 0 to %v, such as 0.6", most)
		return 0
	}
	if r.memoryBytes == 0 {
		r.refuse(s, "this machine's memory is unknown; give an absolute size")
	}
	return int64(factor*float64(r.memoryBytes)) >> 20 << 20
}
