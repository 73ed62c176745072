package ctl

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/definitions"
)

// object is a JSON object from or for the API. Its numbers keep their digits.
type object = map[string]any

// route returns the request for a path below /api/.
func route(method string, segments ...string) admin.Request {
	return admin.Request{Method: method, Path: append([]string{"api"}, segments...)}
}

// send makes a request, and decodes the answer into reply unless that is nil.
func (c *call) send(r admin.Request, reply any) error {
	if slices.Contains(r.Path, "") { // The path would mean something else without it.
		return fail(exitData, "a name must not be empty")
	}
	r.Warn = func(text string) { c.warn("%s", text) }
	body, err := c.client.Do(c.ctx, r)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if reply == nil {
		return nil
	}
	decoder := json.NewDecoder(body)
	decoder.UseNumber()
	if err := decoder.Decode(reply); err != nil {
		return fmt.Errorf("%s did not answer as a broker does: %w", c.client, err)
	}
	return nil
}

func (c *call) get(reply any, segments ...string) error {
	return c.send(route(http.MethodGet, segments...), reply)
}

func (c *call) delete(segments ...string) error {
	return c.send(route(http.MethodDelete, segments...), nil)
}

func (c *call) put(body object, segments ...string) (err error) {
	for key, value := range body {
		if text, ok := value.(string); ok && !utf8.ValidString(text) { // Marshal would change it.
			return fail(exitData, "the %s is not UTF-8", key)
		}
	}
	r := route(http.MethodPut, segments...)
	if r.Body, err = json.Marshal(body); err != nil {
		return err
	}
	return c.send(r, nil)
}

// rows fetches a list, with only the fields that the columns read.
func (c *call) rows(columns []column, segments ...string) (rows []object, err error) {
	var fields []string
	for _, column := range columns {
		if column.field != "" {
			fields = append(fields, column.field)
		}
	}
	r := route(http.MethodGet, segments...)
	r.Query = url.Values{"columns": {strings.Join(fields, ",")}}
	err = c.send(r, &rows)
	return rows, err
}

func (c *call) nodeName() (string, error) {
	var overview struct{ Node string }
	r := route(http.MethodGet, "overview")
	r.Query = url.Values{"disable_stats": {"true"}}
	err := c.send(r, &overview)
	return overview.Node, err
}

// jsonArgument checks an argument that must be JSON. Its error does not quote it, since it may hold a password.
func jsonArgument(what, text string) (json.RawMessage, error) {
	var value json.RawMessage
	if !utf8.ValidString(text) {
		return nil, fail(exitUnavailable, "the %s is not UTF-8", what)
	}
	err := json.Unmarshal([]byte(text), &value)
	if err == nil {
		return value, nil
	}
	line, reason := definitions.Explain([]byte(text), err)
	if line > 1 {
		what += fmt.Sprintf(", line %d", line)
	}
	if !strings.Contains(text, `"`) && line > 0 {
		reason += `. It has no double quotes, so the shell may have taken them: put single quotes around it, as in '{"key":"value"}' or '"text"'`
	}
	return nil, fail(exitUnavailable, "the %s: %s", what, reason)
}

// compact returns a value as JSON on one line, with its keys sorted.
func compact(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It was decoded from JSON.
	return printableJSON(strings.TrimSuffix(text.String(), "\n"))
}
