package amqp10

import (
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
	"github.com/weftmq/weft/internal/selector"
)

// This file turns a source's filters into one selector, and back.

// readFilters returns the filters that it knows as one selector, and leaves only
// those in the source. That is how a client learns which are in force.
func (c *conn) readFilters(source *wire.Terminus) (*selector.Selector, error) {
	var known wire.Map
	var terms []string
	var noLocal bool
	for name, filter := range source.Filter.Entries() {
		switch code, value := filter.Described(); code {
		case wire.CodeSelector:
			sel, err := selector.Parse(string(value.Bytes()))
			if err != nil {
				return nil, err
			} else if sel != nil {
				terms = append(terms, sel.String())
			}
		case wire.CodeNoLocal:
			noLocal = true
		case wire.CodeStreamOffset: // streamStart reads it.
		default:
			continue
		}
		known = append(known, wire.Entry{Key: name, Value: filter})
	}
	if source.Filter = nil; known != nil {
		source.Filter = wire.Append(nil, known)
	}
	// A map's order may change from one attach to the next, and another text would empty a durable subscription.
	if slices.Sort(terms); noLocal {
		terms = append(terms, c.noLocalTerm())
	}
	if len(terms) > 1 {
		return selector.Parse(termStart + strings.Join(terms, termEnd+termJoint+termStart) + termEnd)
	}
	return selector.Parse(strings.Join(terms, ""))
}

// streamStart returns where a source's filter says to start in a stream, or nil.
func streamStart(source *wire.Terminus) (*broker.StreamStart, error) {
	for _, filter := range source.Filter.Entries() {
		if code, value := filter.Described(); code == wire.CodeStreamOffset {
			offset, err := value.Decode()
			if at, isTime := offset.(wire.Timestamp); isTime {
				offset = time.UnixMilli(int64(at))
			} else if n, isNumber := value.Int(); isNumber {
				offset = n
			} else {
				offset = string(value.Bytes())
			}
			return &broker.StreamStart{Offset: offset}, err
		}
	}
	return nil, nil
}

const termStart, termEnd, termJoint = "(", "\n)", " AND " // A line's end closes a comment.

func (c *conn) noLocalTerm() string {
	return originHeader + " IS NULL OR " + originHeader + " <> '" + originText(c.origin) + "'"
}

// filtersOf returns the filters of which readFilters made a selector, under Qpid JMS's names.
func (c *conn) filtersOf(text string) wire.Value {
	var filters wire.Map
	add := func(name wire.Symbol, code wire.Code, value string) {
		filters = append(filters, wire.Entry{Key: name, Value: wire.Described{Descriptor: uint64(code), Value: value}})
	}
	rest, joined := strings.CutSuffix(text, termJoint+termStart+c.noLocalTerm()+termEnd)
	if joined || text == c.noLocalTerm() {
		add("no-local", wire.CodeNoLocal, "NoLocalFilter{}")
		if text = ""; joined && strings.Contains(rest, termEnd+termJoint) {
			text = rest
		} else if joined {
			text = strings.TrimSuffix(strings.TrimPrefix(rest, termStart), termEnd)
		}
	}
	if text != "" {
		add("jms-selector", wire.CodeSelector, text)
	}
	if filters == nil {
		return nil
	}
	return wire.Append(nil, filters)
}
