package config

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/weftmq/weft/internal/message"
)

const (
	maxNameBytes        = 255 // AMQP's limit on a name.
	maxDestinationBytes = 1024
)

// count returns a whole number from 1 up, or 0 if there is none.
func (t *table) count(key string) int {
	value, written := t.get(key)
	number, ok := value.(int64)
	if written && (!ok || number < 1 || number > math.MaxInt32) {
		t.problem(key, "must be a whole number from 1 to %d, without quotes", math.MaxInt32)
		return 0
	}
	return int(number)
}

// size returns a number of bytes within the bounds, or 0 if there is none.
func (t *table) size(key string, least, most uint64) int64 {
	value, written := t.get(key)
	if !written {
		return 0
	}
	text := strings.TrimSpace(fmt.Sprint(value))
	size, err := humanize.ParseBytes(text)
	switch {
	case err != nil || strings.Contains(text, ","): // The library would read 1,5 as 15.
		t.problem(key, `%q is not a size; write one like "512MiB" or "1.5GB"`, text)
	case size < least || size > most:
		t.problem(key, "%q is outside %s to %s", text, humanize.IBytes(least), humanize.IBytes(most))
	default:
		return int64(size)
	}
	return 0
}

// duration returns a time within the bounds, or 0 if there is none.
func (t *table) duration(key string, least, most time.Duration) time.Duration {
	return t.durationLike(key, least, most, `"30s", "5m" or "2h"`)
}

func (t *table) durationLike(key string, least, most time.Duration, examples string) time.Duration {
	value, written := t.get(key)
	if !written {
		return 0
	}
	text := fmt.Sprint(value)
	d, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(text), "")))
	switch {
	case err != nil:
		t.problem(key, "%q is not a duration; write one with its unit, like %s", text, examples)
	case d < least || d > most:
		t.problem(key, "%q is outside %v to %v", text, least, most)
	default:
		return d
	}
	return 0
}

// timeout is duration, with "never" allowed.
func (t *table) timeout(key string, least, most time.Duration) time.Duration {
	value, _ := t.get(key)
	if text, _ := value.(string); strings.EqualFold(strings.TrimSpace(text), "never") {
		return Never
	}
	return t.durationLike(key, least, most, `"60s" or "5m", or write "never"`)
}

// choice returns one of choices, which may be written in any letter case.
func (t *table) choice(key string, choices ...string) string {
	return strings.ToLower(t.text(key, oneOf(choices...)))
}

func oneOf(choices ...string) func(string) error {
	return func(text string) error {
		if !slices.Contains(choices, strings.ToLower(text)) {
			return fmt.Errorf("%q is not one of: %s", text, strings.Join(choices, ", "))
		}
		return nil
	}
}

// path returns a path, which if relative starts at the configuration file's directory.
func (t *table) path(key string) string {
	path := t.text(key, nil)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(t.doc.path), path)
}

// blankEnd matches the last line end of a file's text, with any blank lines after it.
var blankEnd = regexp.MustCompile(`[\r\n]\s*$`)

// file returns the text of the file that key names, without its blank end.
func (t *table) file(key string) string {
	path := t.path(key)
	if path == "" {
		return ""
	}
	content, err := ReadText(path)
	text := blankEnd.ReplaceAllString(string(content), "")
	if err != nil {
		t.problem(key, "%v", err)
	} else if text == "" {
		t.problem(key, "%s is empty", path)
	}
	return text
}

// password returns the password from whichever source the table names. It
// must name exactly one, which may instead be one of the caller's other keys.
func (t *table) password(otherKeys ...string) string {
	if sources := append(secretKeys("password"), otherKeys...); !slices.ContainsFunc(sources, t.has) {
		t.problem("", "needs one of %s", strings.Join(sources, ", "))
	}
	return t.secret("password", otherKeys...)
}

func secretKeys(key string) []string { return []string{key, key + "_env", key + "_file"} }

// secret returns what key holds, or KEY_env or KEY_file names. At most one of
// them and of otherKeys may be written.
func (t *table) secret(key string, otherKeys ...string) string {
	secret, ok := t.verbatim(key)
	if ok && secret == "" {
		t.problem(key, "must not be empty")
	}
	if variable := t.text(key+"_env", nil); variable != "" {
		// The name is not quoted: people put the password itself here by mistake.
		if secret = os.Getenv(variable); secret == "" {
			t.problem(key+"_env", "the environment variable that it names is empty or not set")
		}
	}
	if text := t.file(key + "_file"); text != "" {
		// A cell's secret is trimmed later. A password may really have such a space, so it is kept.
		if secret = text; key != "secret" && strings.TrimSpace(text) != text {
			t.note(key+"_file", Translated, "the password starts or ends with white space, which counts as part of it")
		}
	}
	written := slices.DeleteFunc(append(secretKeys(key), otherKeys...), func(key string) bool { return !t.has(key) })
	if len(written) > 1 {
		t.exclusive(written[1], written[0])
	}
	return secret
}

// flag returns true or false, or fallback if neither is written.
func (t *table) flag(key string, fallback bool) bool {
	value, written := t.get(key)
	set, ok := value.(bool)
	if ok {
		return set
	}
	if written {
		t.problem(key, "must be true or false, without quotes")
	}
	return fallback
}

// destination returns the table's queue or topic, of which it must have one.
func (t *table) destination(check func(string) error) message.Address {
	t.exclusive("queue", "topic")
	queue, topic := t.text("queue", check), t.text("topic", check)
	if t.has("topic") {
		return message.Address{Kind: message.Topic, Name: topic}
	}
	if !t.has("queue") {
		t.problem("", "needs queue or topic")
	}
	return message.Address{Kind: message.Queue, Name: queue}
}

// CheckDestinationPattern reports why pattern cannot match JMS destinations.
func CheckDestinationPattern(pattern string) error {
	switch {
	case len(pattern) > maxDestinationBytes:
		return fmt.Errorf("has %d bytes, and the limit is %d", len(pattern), maxDestinationBytes)
	case strings.ContainsFunc(pattern, unicode.IsControl):
		return errors.New("must not hold control characters")
	case strings.Contains(pattern, ","):
		return fmt.Errorf("%q must be one name, without commas", pattern)
	case slices.Contains(strings.Split(pattern, "."), "#"):
		return fmt.Errorf(`in %q the wildcard for the remaining levels is >, like "orders.>"`, pattern)
	}
	return nil
}

// CheckName reports why name cannot be that of a broker, user, group or listener.
func CheckName(name string) error {
	if len(name) > maxNameBytes {
		return fmt.Errorf("has %d bytes, and the limit is %d", len(name), maxNameBytes)
	}
	if strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("must not hold control characters")
	}
	return nil
}

// CheckListenAddress reports why address cannot be listened on.
func CheckListenAddress(address string) error {
	if strings.ContainsAny(address, "@/") { // Not quoted: a URL may hold a password.
		return errors.New("must be HOST:PORT, not a URL")
	}
	host, _, err := SplitAddress(address)
	if err != nil || strings.ContainsFunc(host, unicode.IsSpace) {
		return fmt.Errorf(`%q is not HOST:PORT, like "127.0.0.1:5672" or "[::1]:5672", with a port up to 65535`, address)
	}
	return nil
}

// CheckPeerAddress reports why address cannot be dialled.
func CheckPeerAddress(address string) error {
	if err := CheckListenAddress(address); err != nil {
		return err
	}
	if host, port, _ := SplitAddress(address); host == "" || port == 0 {
		return fmt.Errorf("%q must name the other broker's host and port", address)
	}
	return CheckName(address)
}
