package main

import (
	"bytes"
	"fmt"
	"strings"
)

// kinds gives each field type's Go type, the expressions that write and read
// it, and the bytes of its zero value. Bits are packed, so they have no expressions.
var kinds = map[string]struct{ goType, write, read, zero string }{
	"bit":      {goType: "bool"},
	"octet":    {"uint8", "append(dst, %s)", "r.octet()", "0"},
	"short":    {"uint16", "binary.BigEndian.AppendUint16(dst, %s)", "r.short()", "0, 0"},
	"long":     {"uint32", "binary.BigEndian.AppendUint32(dst, %s)", "r.long()", "0, 0, 0, 0"},
	"longlong": {"uint64", "binary.BigEndian.AppendUint64(dst, %s)", "r.longLong()", "0, 0, 0, 0, 0, 0, 0, 0"},
	"reply":    {"ReplyCode", "binary.BigEndian.AppendUint16(dst, uint16(%s))", "ReplyCode(r.short())", "0, 0"},
	"method":   {"MethodID", "binary.BigEndian.AppendUint32(dst, uint32(%s))", "MethodID(r.long())", "0, 0, 0, 0"},
	"shortstr": {"string", "appendShortString(dst, %s)", "string(r.shortString())", "0"},
	"longstr":  {"string", "appendLongString(dst, %s)", "string(r.longString())", "0, 0, 0, 0"},
	"table":    {"message.Table", "AppendTable(dst, %s)", "r.table()", "0, 0, 0, 0"},
}

type printer struct{ bytes.Buffer }

func (p *printer) linef(format string, args ...any) {
	fmt.Fprintf(&p.Buffer, format+"\n", args...)
}

func (p *printer) file(classes []class) {
	p.linef("// Code generated from gen/methods.txt by go generate. DO NOT EDIT.\n\npackage wire\n")
	p.linef("import (\n%q\n\n%q\n)\n", "encoding/binary", "github.com/weftmq/weft/internal/message")

	var methods []method
	p.linef("// The class ids.\nconst (")
	for _, c := range classes {
		p.linef("Class%s uint16 = %s", camel(c.name), c.id)
		methods = append(methods, c.methods...)
	}
	p.linef(")\n\n// The method ids.\nconst (")
	for _, c := range classes {
		for _, m := range c.methods {
			p.linef("ID%s MethodID = %s<<16 | %s", m.goName, c.id, m.id)
		}
	}
	p.linef(")\n\nfunc newMethod(id MethodID) Method {\nswitch id {")
	for _, m := range methods {
		p.linef("case ID%s:\nreturn new(%[1]s)", m.goName)
	}
	p.linef("}\nreturn nil\n}\n\nfunc methodName(id MethodID) string {\nswitch id {")
	for _, m := range methods {
		p.linef("case ID%s:\nreturn %q", m.goName, m.name)
	}
	p.linef("}\nreturn \"\"\n}")
	for _, m := range methods {
		p.declaration(m)
		p.encoder(m)
		p.decoder(m)
	}
}

func (p *printer) declaration(m method) {
	var fields strings.Builder
	for _, f := range m.fields {
		if !f.reserved() {
			fmt.Fprintf(&fields, "\n%s %s", f.name, kinds[f.kind].goType)
		}
	}
	if fields.Len() > 0 {
		fields.WriteByte('\n')
	}
	p.linef("\n// %s is the method %s.\ntype %[1]s struct{%[3]s}", m.goName, m.name, fields.String())
	p.linef("\n// ID returns ID%s.\nfunc (*%[1]s) ID() MethodID { return ID%[1]s }", m.goName)
}

func (p *printer) encoder(m method) {
	p.linef("\nfunc (m *%s) appendArguments(dst []byte) []byte {", m.goName)
	for _, group := range packed(m.fields) {
		switch f := group[0]; {
		case f.kind == "bit":
			p.linef("dst = append(dst, %s)", packedOctet(group))
		case f.reserved():
			p.linef("dst = append(dst, %s)", kinds[f.kind].zero)
		default:
			p.linef("dst = "+kinds[f.kind].write, "m."+f.name)
		}
	}
	p.linef("return dst\n}")
}

func (p *printer) decoder(m method) {
	p.linef("\nfunc (m *%s) readArguments(r *reader) {", m.goName)
	for _, group := range packed(m.fields) {
		switch f := group[0]; {
		case f.kind == "bit" && f.reserved() && len(group) == 1:
			p.linef("_ = r.octet()")
		case f.kind == "bit":
			p.linef("bits := r.octet()")
			for i, f := range group {
				if !f.reserved() {
					p.linef("m.%s = bits&%d != 0", f.name, 1<<i)
				}
			}
		case f.reserved():
			p.linef("_ = %s", kinds[f.kind].read)
		default:
			p.linef("m.%s = %s", f.name, kinds[f.kind].read)
		}
	}
	p.linef("}")
}

// packed groups neighbouring bits, which share an octet. Any other field is a group of one.
func packed(fields []field) [][]field {
	var groups [][]field
	for i, f := range fields {
		if f.kind == "bit" && i > 0 && fields[i-1].kind == "bit" {
			groups[len(groups)-1] = append(groups[len(groups)-1], f)
		} else {
			groups = append(groups, []field{f})
		}
	}
	return groups
}

func packedOctet(bits []field) string {
	var terms []string
	for i, f := range bits {
		if !f.reserved() {
			terms = append(terms, fmt.Sprintf("bit(m.%s, %d)", f.name, i))
		}
	}
	if len(terms) == 0 {
		return "0"
	}
	return strings.Join(terms, "|")
}
