package config

import (
	"bytes"
	"sort"

	"github.com/pelletier/go-toml/v2/unstable"
)

// place is where a value stands in the file. Places form the same tree as the
// decoded values, which carry no positions of their own.
type place struct {
	line  int
	keys  map[string]*place
	items []*place
}

// key returns the place of a key, or that of its table if it is not written.
func (p *place) key(name string) *place {
	if found := p.keys[name]; found != nil {
		return found
	}
	return &place{line: p.line}
}

// item returns the place of an array's element, or p if p is a lone value.
func (p *place) item(i int) *place {
	if i < len(p.items) {
		return p.items[i]
	}
	return p
}

// locator builds places from the syntax tree.
type locator struct {
	lineStarts []int
}

// locate maps a document that is known to be valid TOML.
func locate(text []byte) *place {
	var l locator
	offset := 0
	for line := range bytes.Lines(text) {
		l.lineStarts = append(l.lineStarts, offset)
		offset += len(line)
	}
	root := &place{line: 1}
	current := root
	var parser unstable.Parser
	parser.Reset(text)
	for parser.NextExpression() {
		switch node := parser.Expression(); node.Kind {
		case unstable.Table:
			current, _ = l.descend(root, node)
		case unstable.ArrayTable:
			array, line := l.descend(root, node)
			current = &place{line: line}
			array.items = append(array.items, current)
		default:
			l.assignment(current, node)
		}
	}
	return root
}

func (l *locator) line(node *unstable.Node) int {
	return sort.SearchInts(l.lineStarts, int(node.Raw.Offset)+1)
}

// descend follows node's dotted key from p, and returns where it leads and the key's line.
func (l *locator) descend(p *place, node *unstable.Node) (_ *place, line int) {
	for parts := node.Key(); parts.Next(); {
		if len(p.items) > 0 { // A header below an array of tables means its latest table.
			p = p.items[len(p.items)-1]
		}
		name := string(parts.Node().Data)
		line = l.line(parts.Node())
		if p.keys == nil {
			p.keys = make(map[string]*place)
		}
		if p.keys[name] == nil {
			p.keys[name] = &place{line: line}
		}
		p = p.keys[name]
	}
	return p, line
}

func (l *locator) assignment(table *place, node *unstable.Node) {
	p, _ := l.descend(table, node)
	l.value(p, node.Value())
}

func (l *locator) value(p *place, node *unstable.Node) {
	for children := node.Children(); children.Next(); {
		child := children.Node()
		if node.Kind == unstable.InlineTable {
			l.assignment(p, child)
			continue
		}
		item := &place{line: max(p.line, l.line(child))}
		p.items = append(p.items, item)
		l.value(item, child)
	}
}
