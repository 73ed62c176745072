package wire

import "strconv"

// Writer appends one frame: Begin, any fields, and End.
type Writer struct {
	buf             []byte
	start, fieldsAt int
	binary          bool
}

// Begin starts a frame after what dst holds.
func Begin(dst []byte, h Header, remark string) Writer {
	w := Writer{start: len(dst), binary: h.Binary}
	b := append(dst, make([]byte, prefixBytes)...)
	if h.Binary {
		b = be.AppendUint16(append(be.AppendUint16(b, uint16(h.Code)), otherLanguage), Version)
		b = be.AppendUint32(be.AppendUint32(b, uint32(h.Opaque)), uint32(h.Flag))
		b = be.AppendUint32(append(be.AppendUint32(b, uint32(len(remark))), remark...), 0)
	} else {
		b = strconv.AppendInt(append(b, `{"code":`...), int64(h.Code), 10)
		b = strconv.AppendInt(append(b, `,"language":"OTHER","version":`...), Version, 10)
		b = strconv.AppendInt(append(b, `,"opaque":`...), int64(h.Opaque), 10)
		b = strconv.AppendInt(append(b, `,"flag":`...), int64(h.Flag), 10)
		if remark != "" {
			b = appendQuoted(append(b, `,"remark":`...), remark)
		}
		b = append(b, `,"extFields":{`...)
	}
	w.buf, w.fieldsAt = b, len(b)
	return w
}

// name returns where the value starts, for done.
func (w *Writer) name(name string) int {
	if w.binary {
		w.buf = be.AppendUint32(append(be.AppendUint16(w.buf, uint16(len(name))), name...), 0)
		return len(w.buf)
	} else if len(w.buf) > w.fieldsAt {
		w.buf = append(w.buf, ',')
	}
	w.buf = append(appendQuoted(w.buf, name), ':', '"')
	return len(w.buf)
}

func (w *Writer) done(valueAt int) {
	if w.binary {
		be.PutUint32(w.buf[valueAt-4:], uint32(len(w.buf)-valueAt))
	} else {
		w.buf = append(w.buf, '"')
	}
}

// Text adds a field.
func (w *Writer) Text(name, value string) {
	if at := w.name(name); w.binary {
		w.buf = append(w.buf, value...)
		w.done(at)
	} else {
		w.buf = appendQuoted(w.buf[:at-1], value)
	}
}

// Int adds a field.
func (w *Writer) Int(name string, value int64) {
	at := w.name(name)
	w.buf = strconv.AppendInt(w.buf, value, 10)
	w.done(at)
}

// IDs adds a field that lists the ids of count messages, whose physical offsets follow one another.
func (w *Writer) IDs(name string, store Host, first int64, count int) {
	at := w.name(name)
	w.buf = AppendID(w.buf, store, first)
	hostEnd := len(w.buf) - offsetDigits
	for i := range int64(count - 1) {
		w.buf = appendOffset(append(append(w.buf, ','), w.buf[at:hostEnd]...), first+1+i)
	}
	w.done(at)
}

// End returns dst with the whole frame.
func (w *Writer) End(body []byte) []byte {
	kind := uint32(jsonKind)
	if w.binary {
		kind = binaryKind
		w.done(w.fieldsAt)
	} else {
		w.buf = append(w.buf, '}', '}')
	}
	header := len(w.buf) - w.start - prefixBytes
	be.PutUint32(w.buf[w.start:], uint32(prefixBytes-lengthBytes+header+len(body)))
	be.PutUint32(w.buf[w.start+lengthBytes:], kind<<24|uint32(header))
	return append(w.buf, body...)
}
