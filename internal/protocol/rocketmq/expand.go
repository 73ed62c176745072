package rocketmq

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"

	"github.com/weftmq/weft/internal/broker/stream/records"
	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
)

// expand returns a send's body as other protocols can read it, if that takes at most limit bytes.
func expand(body []byte, sysFlag int64, limit int) (_ []byte, err error) {
	if sysFlag&wire.Compressed != 0 {
		switch kind := wire.CompressionOf(sysFlag); kind {
		case wire.Unstated, wire.Zlib:
			body, err = inflate(body, limit)
		case wire.LZ4:
			body, err = records.LZ4.Expand(body, limit)
		case wire.Zstd:
			body, err = records.Zstd.Expand(body, limit)
		default:
			err = fmt.Errorf("compression %d is unknown", kind)
		}
	}
	switch {
	case err != nil:
		return nil, refuse(wire.IllegalMessage, "the compressed body is refused: %v", err)
	case len(body) > limit:
		return nil, refuse(wire.IllegalMessage, "the body is larger than the topic's limit of %d bytes", limit)
	case body == nil: // In a record, that would delete its key.
		return []byte{}, nil
	}
	return body, nil
}

var inflaters sync.Pool

// inflate stops one byte past limit.
func inflate(body []byte, limit int) ([]byte, error) {
	var err error
	r, pooled := inflaters.Get().(io.ReadCloser)
	if pooled {
		err = r.(zlib.Resetter).Reset(bytes.NewReader(body), nil)
	} else {
		r, err = zlib.NewReader(bytes.NewReader(body))
	}
	if err != nil {
		return nil, err
	}
	defer inflaters.Put(r)
	return io.ReadAll(io.LimitReader(r, int64(limit)+1))
}
