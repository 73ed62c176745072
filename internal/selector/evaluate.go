package selector

import "github.com/weftmq/weft/internal/message"

// truth is SQL's three-valued logic. AND is the minimum and OR the maximum.
type truth int8

const (
	no      truth = -1
	unknown truth = 0
	yes     truth = 1
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// evaluation is one selector's look at one message. It lives on the stack.
type evaluation struct {
	message     *message.Message
	converts    bool
	hasStandard bool
	standard    message.Standard
}

func (e *evaluation) truth(n *node) truth {
	switch n.op {
	case opOr:
		result := no
		for i := 0; i < len(n.operands) && result != yes; i++ {
			result = max(result, e.truth(n.operands[i]))
		}
		return result
	case opAnd:
		result := yes
		for i := 0; i < len(n.operands) && result != no; i++ {
			result = min(result, e.truth(n.operands[i]))
		}
		return result
	case opNot:
		return -e.truth(n.operands[0])
	case opIsNull:
		return truthOf(e.value(n.operands[0]).kind == null)
	case opLike:
		if v := e.value(n.operands[0]); v.kind != null {
			return truthOf(v.kind == text && n.pattern.matches(v.text))
		}
	case opIn:
		if v := e.value(n.operands[0]); v.kind == text {
			return truthOf(n.set[v.text])
		}
	case opEqual, opLess, opLessOrEqual, opGreater, opGreaterOrEqual:
		return e.comparison(n.op, e.value(n.operands[0]), e.value(n.operands[1]))
	default:
		v := e.value(n)
		if e.converts {
			v = v.like(booleanValue(true))
		}
		if v.kind != null {
			return truthOf(v.kind == boolean && v.integer != 0)
		}
	}
	return unknown
}

func (e *evaluation) comparison(op operator, a, b value) truth {
	switch {
	case op == opEqual && b.kind == null: // ActiveMQ's rule, where SQL says unknown.
		return truthOf(a.kind == null)
	case a.kind == null || b.kind == null:
		return unknown
	case e.converts:
		a, b = a.like(b), b.like(a)
	}
	order, ok := compare(a, b)
	switch {
	case !ok:
		return no
	case order < 0:
		return truthOf(op == opLess || op == opLessOrEqual)
	case order > 0:
		return truthOf(op == opGreater || op == opGreaterOrEqual)
	}
	return truthOf(op != opLess && op != opGreater)
}

func (e *evaluation) value(n *node) value {
	switch n.op {
	case opLiteral:
		return n.literal
	case opHeader:
		return e.header(n.name)
	case opField:
		return e.field(n)
	case opNegate:
		return calculate(opSubtract, integerValue(0), e.value(n.operands[0]))
	case opAdd, opSubtract, opMultiply, opDivide, opRemainder:
		return calculate(n.op, e.value(n.operands[0]), e.value(n.operands[1]))
	}
	if t := e.truth(n); t != unknown {
		return booleanValue(t == yes)
	}
	return value{}
}
