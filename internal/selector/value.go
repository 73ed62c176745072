package selector

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/message"
)

// maxJoinedBytes bounds what + makes of strings. A longer result is unknown.
const maxJoinedBytes = 64 << 10

type kind uint8

const (
	null kind = iota
	boolean
	integer
	float
	text
	opaque // Bytes, a list or a table: present, and equal to nothing.
)

type value struct {
	kind    kind
	integer int64 // Also a boolean, as 0 or 1.
	float   float64
	text    string
}

func integerValue(n int64) value { return value{kind: integer, integer: n} }
func floatValue(f float64) value { return value{kind: float, float: f} }
func textValue(s string) value   { return value{kind: text, text: s} }

func booleanValue(b bool) value {
	if b {
		return value{kind: boolean, integer: 1}
	}
	return value{kind: boolean}
}

// valueOf converts a message.Table value.
func valueOf(header any) value {
	switch v := header.(type) {
	case nil:
		return value{}
	case string:
		return textValue(v)
	case bool:
		return booleanValue(v)
	case float32:
		return floatValue(float64(v))
	case float64:
		return floatValue(v)
	case message.Decimal:
		return floatValue(float64(v.Value) / math.Pow10(int(v.Scale)))
	case time.Time:
		return integerValue(v.UnixMilli())
	}
	if n, ok := message.Integer(header); ok {
		return integerValue(n)
	}
	return value{kind: opaque}
}

func (v value) isNumber() bool { return v.kind == integer || v.kind == float }

func (v value) asFloat() float64 {
	if v.kind == integer {
		return float64(v.integer)
	}
	return v.float
}

// like reads a string as the kind of thing that other is, if it can.
func (v value) like(other value) value {
	switch {
	case v.kind != text:
	case other.kind == boolean:
		return booleanValue(strings.EqualFold(v.text, "true"))
	case other.isNumber():
		if n, err := strconv.ParseInt(v.text, 10, 64); err == nil {
			return integerValue(n)
		}
		if f, err := strconv.ParseFloat(v.text, 64); err == nil {
			return floatValue(f)
		}
	}
	return v
}

// compare orders two values. It is false if they have no order between them.
func compare(a, b value) (order int, ok bool) {
	switch {
	case a.kind == b.kind && (a.kind == integer || a.kind == boolean):
		return cmp.Compare(a.integer, b.integer), true
	case a.kind == text && b.kind == text:
		return strings.Compare(a.text, b.text), true
	case a.isNumber() && b.isNumber():
		return cmp.Compare(-b.asFloat(), -a.asFloat()), true // Mirrored, so that NaN is greatest, as in Java.
	}
	return 0, false
}

func calculate(op operator, a, b value) value {
	if op == opAdd && a.kind == text {
		return concatenate(a.text, b)
	}
	if !a.isNumber() || !b.isNumber() {
		return value{}
	}
	x, y := a.asFloat(), b.asFloat()
	switch {
	case op == opDivide: // 1/2 is 0.5, as in ActiveMQ.
		return floatValue(x / y)
	case op == opRemainder:
		return floatValue(math.Mod(x, y))
	case a.kind == integer && b.kind == integer:
		return integerValue(apply(op, a.integer, b.integer))
	}
	return floatValue(apply(op, x, y))
}

func apply[N int64 | float64](op operator, x, y N) N {
	switch op {
	case opAdd:
		return x + y
	case opSubtract:
		return x - y
	}
	return x * y
}

func concatenate(head string, v value) value {
	tail := v.text
	switch v.kind {
	case null, opaque:
		return value{}
	case boolean:
		tail = strconv.FormatBool(v.integer != 0)
	case integer:
		tail = strconv.FormatInt(v.integer, 10)
	case float:
		if tail = strconv.FormatFloat(v.float, 'f', -1, 64); v.float == math.Trunc(v.float) {
			tail += ".0" // As Java writes it.
		}
	}
	if len(head)+len(tail) > maxJoinedBytes {
		return value{}
	}
	return textValue(head + tail)
}
