package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/definitions"
	"github.com/weftmq/weft/internal/message"
)

const (
	maxBodyBytes  = 2 << 20 // But for messages and definitions.
	maxBodyDepth  = 32
	maxBodyValues = 100_000
	maxNameBytes  = 255

	chunkTimeout  = 30 * time.Second
	uploadTimeout = 5 * time.Minute
)

// allow gives the request more time than the server gives a stranger's.
func (r *request) allow(d time.Duration) {
	control, deadline := http.NewResponseController(r.w), time.Now().Add(d)
	_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline) // Without deadlines there is nothing to extend.
}

func (r *request) limitBody(limitBytes int64) error {
	if r.ContentLength > limitBytes {
		return readError(&http.MaxBytesError{Limit: limitBytes})
	}
	if r.Body = http.MaxBytesReader(r.w, r.Body, limitBytes); limitBytes > maxBodyBytes {
		r.allow(uploadTimeout)
	}
	return nil
}

func readError(err error) error {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return badRequest("Exceeded HTTP request body size limit of %d bytes", tooLarge.Limit)
	}
	return badRequest("the body could not be read: %v", err)
}

// body is a request's JSON object. Its readers keep the first fault in err, so a
// handler reads all that it needs and then checks once.
type body struct {
	fields map[string]json.RawMessage
	err    error
}

// body reads the request's body, which must have the required keys.
func (r *request) body(required ...string) *body { return r.bodyUpTo(maxBodyBytes, required...) }

func (r *request) bodyUpTo(limitBytes int64, required ...string) *body {
	if err := r.limitBody(limitBytes); err != nil {
		return &body{err: err}
	}
	text, err := io.ReadAll(r.Body)
	if err != nil {
		return &body{err: readError(err)}
	}
	b := parseBody(definitions.Decode(text))
	for _, key := range required {
		if !b.has(key) {
			b.fail("key_missing: the body needs %q", key)
		}
	}
	return b
}

func parseBody(text []byte) *body {
	b := new(body)
	if len(bytes.TrimSpace(text)) == 0 {
		return b
	}
	if b.err = checkShape(text); b.err != nil {
		return b
	}
	err := json.Unmarshal(text, &b.fields)
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		line, reason := definitions.Explain(text, err)
		b.fail("not_json: line %d: %s", line, reason)
	} else if err != nil {
		b.fail("not_json: the body must be an object, in { and }")
	}
	return b
}

// checkShape refuses what would take far more memory decoded than as text.
func checkShape(text []byte) error {
	if !utf8.Valid(text) {
		return badRequest("not_json: the body is not UTF-8")
	}
	depth, values, quoted := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			if depth++; depth > maxBodyDepth {
				return badRequest("the body nests more than %d levels deep", maxBodyDepth)
			}
		case c == '}' || c == ']':
			depth--
		case c == ',':
			if values++; values >= maxBodyValues {
				return badRequest("the body has more than %d values", maxBodyValues)
			}
		}
	}
	return nil
}

func (b *body) fail(format string, args ...any) {
	if b.err == nil {
		b.err = badRequest(format, args...)
	}
}

func (b *body) has(key string) bool { return b.fields[key] != nil && string(b.fields[key]) != "null" }

func (b *body) text(key string) (text string) {
	if b.has(key) && json.Unmarshal(b.fields[key], &text) != nil {
		b.fail("%q must be a string", key)
	}
	return text
}

// name is text for what AMQP carries as a short string.
func (b *body) name(key string) string {
	text := b.text(key)
	if len(text) > maxNameBytes {
		b.fail("%q has %d bytes, and the limit is %d", key, len(text), maxNameBytes)
	}
	return text
}

// scalar returns a value without its quotes, since forms and scripts quote numbers and booleans.
func (b *body) scalar(key string) string { return strings.Trim(string(b.fields[key]), `"`) }

func (b *body) boolean(key string) bool {
	if b.has(key) && b.scalar(key) != "true" && b.scalar(key) != "false" {
		b.fail("%q must be true or false", key)
	}
	return b.scalar(key) == "true"
}

func (b *body) integer(key string) int {
	n, err := strconv.Atoi(b.scalar(key))
	if b.has(key) && err != nil {
		b.fail("%q must be a whole number", key)
	}
	return n
}

// words reads a list of strings, or one string with commas between them.
func (b *body) words(key string) (words []string) {
	var joined string
	if !b.has(key) {
		return nil
	}
	if json.Unmarshal(b.fields[key], &joined) == nil {
		words = strings.Split(joined, ",")
	} else if json.Unmarshal(b.fields[key], &words) != nil {
		b.fail("%q must be a list of strings, or one string with commas", key)
	}
	return filtered(mapped(words, strings.TrimSpace), func(word string) bool { return word != "" })
}

// object also reads [], which is how RabbitMQ writes an empty object.
func (b *body) object(key string) map[string]any {
	values := map[string]any{}
	if b.has(key) && decodeJSON(b.fields[key], &values) != nil && strings.Join(strings.Fields(string(b.fields[key])), "") != "[]" {
		b.fail("%q must be an object", key)
	}
	return values
}

func (b *body) table(key string) message.Table {
	table, err := tableOf(b.object(key))
	if err != nil {
		b.fail("%q: %v", key, err)
	}
	return table
}
