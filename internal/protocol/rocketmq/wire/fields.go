package wire

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
)

// Field returns the value of a field, and whether there is one. Of two with one name, the last counts.
func (c *Command) Field(name string) ([]byte, bool) {
	for _, f := range slices.Backward(c.Fields) {
		if string(f.Name) == name {
			return f.Value, true
		}
	}
	return nil, false
}

// TextOr returns a copy of a field that may be absent.
func (c *Command) TextOr(name, absent string) string {
	if value, found := c.Field(name); found {
		return string(value)
	}
	return absent
}

// Text returns a copy of a field, whose absence Err reports.
func (c *Command) Text(name string) string { return string(c.required(name)) }

// IntOr returns a number that may be absent. If it is no number, Err says so.
func (c *Command) IntOr(name string, absent int64) int64 {
	if value, found := c.Field(name); found {
		return c.number(name, value)
	}
	return absent
}

// Int returns a number, whose absence Err reports.
func (c *Command) Int(name string) int64 { return c.number(name, c.required(name)) }

// Err returns the first complaint about a field that was asked for. It leaves the stream sound.
func (c *Command) Err() error { return c.invalid }

func (c *Command) required(name string) []byte {
	value, found := c.Field(name)
	if !found && c.invalid == nil {
		c.invalid = fmt.Errorf("%w request: it lacks the field %s", ErrMalformed, name)
	}
	return value
}

func (c *Command) number(name string, value []byte) int64 {
	n, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil && c.invalid == nil {
		c.invalid = fmt.Errorf("%w request: its field %s is %.40q, which is not a whole number", ErrMalformed, name, value)
	}
	return n
}

// The fields of a signed request.
const (
	AccessKey = "AccessKey"
	Signature = "Signature"
)

// Signed returns a request's signature, which is empty if it is not Base64, and what that
// covers: the values of the other fields in the order of their names, and then the body.
// Java's client writes some fields of a signed binary header twice, and signs them once.
func (c *Command) Signed() (signature []byte, content [][]byte) {
	encoded, _ := c.Field(Signature)
	signature, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		signature = nil
	}
	slices.SortStableFunc(c.Fields, func(a, b Field) int { return bytes.Compare(a.Name, b.Name) })
	content = make([][]byte, 0, len(c.Fields)+1)
	for i, f := range c.Fields {
		if replaced := i+1 < len(c.Fields) && bytes.Equal(f.Name, c.Fields[i+1].Name); !replaced && string(f.Name) != Signature {
			content = append(content, f.Value)
		}
	}
	return signature, append(content, c.Body)
}
