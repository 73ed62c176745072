package wire

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
)

// Inflate returns a message's content without its compression. It stops with
// ErrTooLarge when that passes maxBytes, whatever length the message claims.
func (v *Message) Inflate(maxBytes int) ([]byte, error) {
	content := v.Content
	if !v.Compressed || len(content) == 0 {
		return content, nil
	}
	if v.Kind == BytesMessage { // Its length comes first.
		content = content[min(sizeBytes, len(content)):]
	}
	r, err := zlib.NewReader(bytes.NewReader(content))
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(r, int64(maxBytes)+1))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: a compressed body: %w", ErrMalformed, err)
	}
	if len(content) > maxBytes {
		return nil, fmt.Errorf("a compressed body is %w: it expands past %d bytes", ErrTooLarge, maxBytes)
	}
	return content, nil
}

// ReadText returns a text message's content as UTF-8, which may alias it.
func ReadText(content []byte) ([]byte, error) {
	if len(content) == 0 {
		return nil, nil
	}
	c := cursor{rest: content}
	text := c.take(max(0, int(c.integer()))) // Negative for a null.
	return standardUTF8(text), c.failure()
}

// NewText returns the content of a text message.
func NewText(text string) []byte {
	return appendLongString(make([]byte, 0, sizeBytes+len(text)), text)
}

// ReadStream returns the values in a stream message's content, or after an error those before it.
func ReadStream(content []byte) ([]any, error) {
	r, list := valueReader{cursor: cursor{rest: content}}, []any{}
	for len(r.rest) > 0 {
		v := r.value(0)
		if r.err != nil {
			break
		}
		list = append(list, v)
	}
	return list, r.failure()
}

// NewStream returns the content of a stream message.
func NewStream(values []any) (content []byte) {
	for _, v := range values {
		content = appendValue(content, v, 0)
	}
	return content
}
