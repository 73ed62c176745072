package message

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// This file serves the protocols whose bodies are plain bytes, or whose headers are plain text.

var contentTypes = map[BodyKind]string{
	TextBody: "text/plain", MapBody: "application/json", ListBody: "application/json", ObjectBody: "application/x-java-serialized-object",
}

// StatedType returns the publisher's content type, or else what its kind of body is called, if anything.
func (n *Neutral) StatedType() string { return cmp.Or(n.ContentType, contentTypes[n.Kind]) }

// KindByType returns the kind of body that the content type and encoding speak of.
func (n *Neutral) KindByType() BodyKind {
	kind, _, _ := strings.Cut(strings.ToLower(n.ContentType), ";")
	textual := strings.HasPrefix(kind, "text/") || strings.HasSuffix(kind, "json") || strings.HasSuffix(kind, "xml")
	plain := n.ContentEncoding == "" || strings.EqualFold(n.ContentEncoding, "utf-8") // Clients put a charset there.
	switch {
	case n.ContentType == contentTypes[ObjectBody]:
		return ObjectBody
	case textual && plain && utf8.Valid(n.Body):
		return TextBody
	}
	return BytesBody
}

// HeaderText writes a Table value as text.
func HeaderText(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case []byte:
		if utf8.Valid(v) {
			return string(v)
		}
		return base64.StdEncoding.EncodeToString(v)
	case time.Time:
		return strconv.FormatInt(v.Unix(), 10)
	case Decimal:
		return strconv.FormatFloat(float64(v.Value)/math.Pow10(int(v.Scale)), 'f', int(v.Scale), 64)
	case []any, Table:
		if text, err := json.Marshal(v); err == nil {
			return string(text)
		}
	}
	return fmt.Sprint(value)
}
