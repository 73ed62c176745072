package config

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
)

// maxNameBytes is AMQP's limit on a name.
const maxNameBytes = 255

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

// file returns the text of the file that key names, without its last line end.
func (t *table) file(key string) string {
	path := t.path(key)
	if path == "" {
		return ""
	}
	content, err := readText(path)
	text := strings.TrimRight(string(content), "\r\n")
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
	password, ok := t.verbatim("password")
	if ok && password == "" {
		t.problem("password", "must not be empty")
	}
	if variable := t.text("password_env", nil); variable != "" {
		// The name is not quoted: people put the password itself here by mistake.
		if password = os.Getenv(variable); password == "" {
			t.problem("password_env", "the environment variable that it names is empty or not set")
		}
	}
	if text := t.file("password_file"); text != "" {
		password = text
	}
	sources := append([]string{"password", "password_env", "password_file"}, otherKeys...)
	written := slices.DeleteFunc(slices.Clone(sources), func(key string) bool { return !t.has(key) })
	if len(written) == 0 {
		t.problem("", "needs one of %s", strings.Join(sources, ", "))
	} else if len(written) > 1 {
		t.problem(written[1], "cannot be used together with %s", written[0])
	}
	return password
}

func checkName(name string) error {
	if len(name) > maxNameBytes {
		return fmt.Errorf("has %d bytes, and the limit is %d", len(name), maxNameBytes)
	}
	if strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("must not hold control characters")
	}
	return nil
}

func checkListenAddress(address string) error {
	if strings.ContainsAny(address, "@/") { // Not quoted: a URL may hold a password.
		return errors.New("must be HOST:PORT, not a URL")
	}
	host, _, err := SplitAddress(address)
	if err != nil || strings.ContainsFunc(host, unicode.IsSpace) {
		return fmt.Errorf(`%q is not HOST:PORT, like "127.0.0.1:5672" or "[::1]:5672", with a port up to 65535`, address)
	}
	return nil
}

func checkPeerAddress(address string) error {
	if err := checkListenAddress(address); err != nil {
		return err
	}
	if host, port, _ := SplitAddress(address); host == "" || port == 0 {
		return fmt.Errorf("%q must name the other broker's host and port", address)
	}
	return checkName(address)
}

// checkTopicPattern refuses what looks like a wildcard and would match only itself.
func checkTopicPattern(pattern string) error {
	for level := range strings.SplitSeq(pattern, ".") {
		if level == ">" || (len(level) > 1 && strings.ContainsAny(level, "*#")) {
			return fmt.Errorf(`in %q a wildcard must be a whole level, * for one or # for any number, like "orders.#"`, pattern)
		}
	}
	return checkName(pattern)
}
