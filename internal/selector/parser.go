package selector

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

type operator uint8

const (
	opLiteral operator = iota
	opHeader
	opField
	opNegate
	opAdd
	opSubtract
	opMultiply
	opDivide
	opRemainder
	opOr // This and those below it give a truth value.
	opAnd
	opNot
	opEqual
	opLess
	opLessOrEqual
	opGreater
	opGreaterOrEqual
	opIsNull
	opLike
	opIn
)

var (
	sums      = map[string]operator{"+": opAdd, "-": opSubtract}
	products  = map[string]operator{"*": opMultiply, "/": opDivide, "%": opRemainder}
	orderings = map[string]operator{"<": opLess, "<=": opLessOrEqual, ">": opGreater, ">=": opGreaterOrEqual}
)

type node struct {
	op       operator
	field    field
	at       int // Where it starts in the text.
	height   int
	operands []*node
	literal  value
	name     string
	set      map[string]bool
	pattern  *pattern
}

func (n *node) isName() bool { return n.op == opHeader || n.op == opField }

func (n *node) isTruth() bool {
	return n.op >= opOr || n.op == opLiteral && (n.literal.kind == boolean || n.literal.kind == null)
}

// parser descends from the loosest operator to the tightest.
type parser struct {
	lexer
	depth int
}

func (p *parser) is(symbol string) bool {
	return p.token.kind == symbolToken && p.token.text == symbol
}

func (p *parser) accept(symbol string) bool {
	found := p.is(symbol)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) acceptAny(table map[string]operator) (operator, bool) {
	op, found := table[p.token.text]
	return op, found && p.accept(p.token.text)
}

func (p *parser) expect(symbol string) {
	if !p.accept(symbol) {
		p.unexpected(symbol)
	}
}

func (p *parser) unexpected(wanted string) {
	if p.token.kind == endToken {
		p.fail(p.token.at, "expected %s but found the end", wanted)
	} else {
		p.fail(p.token.at, "expected %s but found %.40q", wanted, p.source[p.token.at:p.next])
	}
}

func (p *parser) join(op operator, operands ...*node) *node {
	n := &node{op: op, at: operands[0].at, operands: operands}
	for _, operand := range operands {
		n.height = max(n.height, operand.height+1)
	}
	p.checkDepth(n.height)
	return n
}

func (p *parser) checkDepth(depth int) {
	if depth > MaxDepth {
		p.fail(p.token.at, "nested deeper than the limit of %d", MaxDepth)
	}
}

func (p *parser) nested(parse func() *node) *node {
	p.depth++
	p.checkDepth(p.depth)
	n := parse()
	p.depth--
	return n
}

func (p *parser) condition(n *node) *node {
	if !n.isTruth() && !n.isName() {
		p.fail(n.at, "expected a condition but found a value")
	}
	return n
}

func (p *parser) or() *node  { return p.series("OR", opOr, p.and) }
func (p *parser) and() *node { return p.series("AND", opAnd, p.not) }

func (p *parser) series(word string, op operator, operand func() *node) *node {
	first := operand()
	if !p.is(word) {
		return first
	}
	operands := []*node{p.condition(first)}
	for p.accept(word) {
		operands = append(operands, p.condition(operand()))
	}
	return p.join(op, operands...)
}

func (p *parser) not() *node {
	if p.accept("NOT") {
		return p.join(opNot, p.condition(p.nested(p.not)))
	}
	return p.equality()
}

func (p *parser) negateIf(negated bool, n *node) *node {
	if negated {
		return p.join(opNot, n)
	}
	return n
}

func (p *parser) equality() *node {
	left := p.comparison()
	for {
		switch {
		case p.accept("="):
			left = p.equal(left, p.comparison())
		case p.accept("<>"):
			left = p.join(opNot, p.equal(left, p.comparison()))
		case p.accept("IS"):
			negated := p.accept("NOT")
			p.expect("NULL")
			left = p.negateIf(negated, p.join(opIsNull, left))
		default:
			return left
		}
	}
}

func (p *parser) equal(left, right *node) *node {
	for _, n := range [...]*node{left, right} {
		if n.op == opLiteral && n.literal.kind == null {
			p.fail(n.at, "NULL cannot be compared; write IS NULL")
		}
	}
	if left.op == opLiteral && right.op == opLiteral && left.isTruth() && !right.isTruth() {
		p.fail(right.at, "a boolean can be compared only with a boolean")
	}
	return p.join(opEqual, left, right)
}

func (p *parser) comparison() *node {
	left := p.sum()
	for {
		if op, found := p.acceptAny(orderings); found {
			left = p.order(op, left, p.sum())
			continue
		}
		negated := p.accept("NOT")
		switch {
		case p.accept("LIKE"):
			left = p.negateIf(negated, p.like(left))
		case p.accept("IN"):
			left = p.negateIf(negated, p.in(left))
		case p.accept("BETWEEN"):
			low := p.sum()
			p.expect("AND")
			if high := p.sum(); negated { // Not the negation: both are false of a string.
				left = p.join(opOr, p.order(opLess, left, low), p.order(opGreater, left, high))
			} else {
				left = p.join(opAnd, p.order(opGreaterOrEqual, left, low), p.order(opLessOrEqual, left, high))
			}
		case negated:
			p.unexpected("LIKE, IN or BETWEEN")
		default:
			return left
		}
	}
}

func (p *parser) order(op operator, left, right *node) *node {
	for _, n := range [...]*node{left, right} {
		if n.isTruth() || n.op == opLiteral && !n.literal.isNumber() {
			p.fail(n.at, "only numbers have an order")
		}
	}
	return p.join(op, left, right)
}

func (p *parser) like(subject *node) *node {
	n, at := p.join(opLike, subject), p.token.at
	text, escape := p.text(), noEscape
	if len(text) > MaxPatternBytes {
		p.fail(at, "pattern longer than the limit of %d bytes", MaxPatternBytes)
	}
	if p.accept("ESCAPE") {
		at = p.token.at
		given := p.text()
		if escape, _ = utf8.DecodeRuneInString(given); utf8.RuneCountInString(given) != 1 {
			p.fail(at, "ESCAPE takes one character")
		}
	}
	if p.err == nil {
		n.pattern = compilePattern(text, escape)
	}
	return n
}

func (p *parser) in(subject *node) *node {
	if !subject.isName() {
		p.fail(subject.at, "IN needs a name before it")
	}
	n := p.join(opIn, subject)
	p.expect("(")
	n.set = map[string]bool{p.text(): true}
	for p.accept(",") {
		n.set[p.text()] = true
	}
	p.expect(")")
	return n
}

func (p *parser) text() string {
	t := p.token
	if t.kind != stringToken {
		p.unexpected("a string")
	}
	p.advance()
	return t.text
}

func (p *parser) sum() *node     { return p.arithmetic(sums, p.product) }
func (p *parser) product() *node { return p.arithmetic(products, p.unary) }

func (p *parser) arithmetic(table map[string]operator, operand func() *node) *node {
	left := operand()
	for {
		op, found := p.acceptAny(table)
		if !found {
			return left
		}
		left = p.join(op, p.quantity(left), p.quantity(operand()))
	}
}

// quantity refuses a condition where a number belongs. BETWEEN evaluates its
// subject twice, so one inside another's would cost exponential time.
func (p *parser) quantity(n *node) *node {
	if n.op >= opOr {
		p.fail(n.at, "expected a value but found a condition")
	}
	return n
}

func (p *parser) unary() *node {
	switch {
	case p.accept("+"):
		return p.nested(p.unary)
	case p.accept("-"):
		if p.token.kind == numberToken { // The least integer has no positive twin.
			return p.number("-")
		}
		return p.join(opNegate, p.quantity(p.nested(p.unary)))
	case p.accept("NOT"):
		return p.join(opNot, p.condition(p.nested(p.unary)))
	case p.accept("("):
		inner := p.nested(p.or)
		p.expect(")")
		return inner
	}
	return p.primary()
}

func (p *parser) primary() *node {
	t := p.token
	n := &node{at: t.at}
	switch {
	case t.kind == numberToken:
		return p.number("")
	case t.kind == nameToken:
		return p.name()
	case t.kind == stringToken:
		n.literal = textValue(t.text)
	case p.is("TRUE"), p.is("FALSE"):
		n.literal = booleanValue(p.is("TRUE"))
	case p.is("XPATH"), p.is("XQUERY"):
		p.fail(t.at, "%s is not supported: selectors do not read the body", t.text)
	case !p.is("NULL"):
		p.unexpected("a name or a value")
	}
	p.advance()
	return n
}

func (p *parser) name() *node {
	n := &node{op: opHeader, at: p.token.at, name: p.token.text}
	if field, found := fields[n.name]; found {
		n.op, n.field = opField, field
	}
	if slices.Contains(deliveryFields, n.name) {
		p.fail(n.at, "%s is not supported: it belongs to a delivery, not to the message", n.name)
	}
	if p.advance(); p.is("(") {
		p.fail(n.at, "functions such as %.40q are not supported", n.name)
	}
	return n
}

func (p *parser) number(sign string) *node {
	n, text := &node{at: p.token.at}, strings.ToLower(p.token.text)
	var err error
	if !strings.HasPrefix(text, "0x") && strings.ContainsAny(text, ".efd") {
		bits := 64
		if strings.HasSuffix(text, "f") {
			bits = 32
		}
		n.literal.kind = float
		n.literal.float, err = strconv.ParseFloat(sign+strings.TrimRight(text, "fd"), bits)
	} else {
		n.literal.kind = integer
		n.literal.integer, err = strconv.ParseInt(sign+strings.TrimSuffix(text, "l"), 0, 64)
	}
	if err != nil {
		p.fail(n.at, "%.40q is not a number that fits in 64 bits", p.token.text)
	}
	p.advance()
	return n
}
