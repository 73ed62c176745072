package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The limits on a request. Decoding takes up to about 40 times a request's size, except for records.
const (
	MaxLoginBytes   = 64 << 10
	MaxRequestBytes = 2 << 20
	MaxProduceBytes = 100 << 20
	// MaxItems bounds the topics and partitions of a produce request, and what one request may ask to have described.
	MaxItems = 50_000
)

const (
	sizeBytes       = 4
	keptBufferBytes = 16 << 20
)

var errMalformed = errors.New("malformed request")

// buffers holds those of large requests, and of responses.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func borrow() *[]byte {
	b := buffers.Get().(*[]byte)
	*b = (*b)[:0]
	return b
}

func giveBack(b *[]byte) {
	if b != nil && cap(*b) <= keptBufferBytes {
		buffers.Put(b)
	}
}

// peek waits for the first bytes of what has not been read.
func (c *conn) peek(n int) ([]byte, error) {
	for len(c.In.Bytes()) < n {
		if err := c.In.Fill(c.Socket); err != nil {
			return nil, err
		}
	}
	return c.In.Bytes()[:n], nil
}

// readFrame returns the next frame without its size. It is valid until the next read, and until returnFrame.
func (c *conn) readFrame(limit int) ([]byte, error) {
	head, err := c.peek(sizeBytes)
	if err != nil {
		return nil, err
	}
	size := int(int32(binary.BigEndian.Uint32(head)))
	if size < 0 || size > limit {
		return nil, fmt.Errorf("a request of %d bytes, and the limit for its kind is %d", uint32(size), limit)
	}
	c.In.Consume(sizeBytes)
	if held := c.In.Bytes(); len(held) >= size {
		c.In.Consume(size)
		return held[:size], nil
	}
	c.borrowed = borrow()
	*c.borrowed, err = c.In.ReadApart(c.Socket, *c.borrowed, size)
	return *c.borrowed, err
}

func (c *conn) returnFrame() {
	giveBack(c.borrowed)
	c.borrowed = nil
}

// header is what comes before each request.
type header struct {
	api         *api
	version     int16
	correlation int32
	clientID    string // It aliases the frame.
}

// parse returns no request for an ApiVersions that is later than those served.
func parse(frame []byte) (h header, request kmsg.Request, err error) {
	r := kbin.Reader{Src: frame}
	key := kmsg.Key(r.Int16())
	h = header{api: apiOf(key), version: r.Int16(), correlation: r.Int32()}
	switch {
	case !r.Ok():
		return h, nil, errMalformed
	case key == kmsg.ApiVersions && (h.version < 0 || h.version > h.api.most):
		return h, nil, nil
	case h.api == nil || h.version < h.api.least || h.version > h.api.most:
		return h, nil, fmt.Errorf("request %d (%s) is not served in version %d", key, key.Name(), h.version)
	}
	h.clientID, request = textOf(r.UnsafeNullableString()), key.Request()
	if request.SetVersion(h.version); request.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	if key == kmsg.Produce && !plausibleProduce(r, h.version, request.IsFlexible()) {
		return h, nil, fmt.Errorf("%w: Produce is cut short, or has more than %d topics, partitions and tags", errMalformed, MaxItems)
	} else if !r.Ok() || request.ReadFrom(r.Src) != nil {
		return h, nil, fmt.Errorf("%w: %s, version %d", errMalformed, key.Name(), h.version)
	}
	return h, request, nil
}

// plausibleProduce counts a request's items before the codec makes room for them. Its size does not bound them closely enough.
func plausibleProduce(r kbin.Reader, version int16, flexible bool) bool {
	items := 0
	count := func(n int) int {
		if items += max(n, 0); items > MaxItems {
			return 0
		}
		return n
	}
	length := func(fixed func() int32) int {
		if flexible {
			return int(r.Uvarint()) - 1
		}
		return int(fixed())
	}
	skipText := func() { r.Span(max(0, length(func() int32 { return int32(r.Int16()) }))) }
	skipTags := func() {
		if flexible {
			for range count(int(r.Uvarint())) {
				r.Uvarint()
				r.Span(int(r.Uvarint()))
			}
		}
	}
	if version >= 3 {
		skipText()
	}
	r.Span(6) // Acks and timeout.
	for range count(length(r.Int32)) {
		skipText()
		for range count(length(r.Int32)) {
			r.Int32()
			r.Span(max(0, length(r.Int32)))
			skipTags()
		}
		skipTags()
	}
	skipTags()
	return r.Ok() && items <= MaxItems
}

// appendResponse appends a whole frame.
func appendResponse(dst []byte, correlation int32, response kmsg.Response) []byte {
	start := len(dst)
	dst = kbin.AppendInt32(kbin.AppendInt32(dst, 0), correlation)
	if response.IsFlexible() && response.Key() != int16(kmsg.ApiVersions) { // A client reads that one before it knows of tags.
		dst = append(dst, 0)
	}
	dst = response.AppendTo(dst)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-sizeBytes))
	return dst
}
