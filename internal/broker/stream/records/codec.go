package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is a kind of compression, by Kafka's number.
type Codec uint8

// The codecs.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

const (
	// MaxExpandedBytes bounds the records of a producer's compressed batch.
	MaxExpandedBytes = 64 << 20
	// maxStoredBytes is more, since the broker may itself compress a larger message.
	maxStoredBytes = 256 << 20

	keptScratchBytes = 4 << 20
	maxWindowBytes   = 128 << 20 // What zstd's highest level asks for.
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeadBytes  = 16
)

var errExpands = errors.New("expands too far")

// expander is the scratch space of one expansion.
type expander struct {
	data   []byte
	source bytes.Reader
	gzip   gzip.Reader
	lz4    *lz4.Reader
}

var (
	expanders = sync.Pool{New: func() any { return &expander{lz4: lz4.NewReader(nil)} }}
	// turns bounds the memory of all expansions together.
	turns = make(chan struct{}, max(2, runtime.GOMAXPROCS(0)))

	// Neither can fail with these options.
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxWindow(maxWindowBytes), zstd.WithDecodeAllCapLimit(true))
		return d
	})
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil)
		return e
	})
)

// expanded calls f with the batch's records, if they take at most limit bytes.
func (b Batch) expanded(limit int, f func([]byte) error) error {
	if b.Codec() == None {
		return f(b[HeaderBytes:])
	}
	turns <- struct{}{}
	x := expanders.Get().(*expander)
	defer func() {
		if x.source.Reset(nil); cap(x.data) > keptScratchBytes {
			x.data = nil
		}
		expanders.Put(x)
		<-turns
	}()
	switch err := x.expand(b.Codec(), b[HeaderBytes:], limit); {
	case errors.Is(err, errExpands):
		return fmt.Errorf("%w: it expands past the limit of %d bytes", ErrTooLarge, limit)
	case err != nil:
		return fmt.Errorf("%w: it cannot be expanded: %w", ErrCorrupt, err)
	}
	return f(x.data)
}

func (x *expander) expand(codec Codec, src []byte, limit int) error {
	x.data = x.data[:0]
	switch x.source.Reset(src); codec {
	case Gzip:
		if err := x.gzip.Reset(&x.source); err != nil {
			return err
		}
		return x.readAll(&x.gzip, limit)
	case LZ4:
		x.lz4.Reset(&x.source)
		return x.readAll(x.lz4, limit)
	case Snappy:
		return x.unsnap(src, limit)
	case Zstd:
		return x.unzstd(src, limit)
	}
	return fmt.Errorf("compression %d is unknown", codec)
}

// grow makes room by large steps, and one byte past limit, by which to see that it has been passed.
func (x *expander) grow(limit int) {
	const leastBytes = 64 << 10
	x.data = append(make([]byte, 0, min(max(8*cap(x.data), leastBytes), limit+1)), x.data...)
}

func (x *expander) readAll(r io.Reader, limit int) error {
	for {
		if len(x.data) == cap(x.data) {
			x.grow(limit)
		}
		n, err := r.Read(x.data[len(x.data):cap(x.data)])
		switch x.data = x.data[:len(x.data)+n]; {
		case len(x.data) > limit:
			return errExpands
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

// unzstd starts again with more room, since a streaming decoder would hold a window besides.
func (x *expander) unzstd(src []byte, limit int) error {
	for {
		data, err := zstdDecoder().DecodeAll(src, x.data[:0])
		switch short := errors.Is(err, zstd.ErrDecoderSizeExceeded); {
		case short && cap(x.data) <= limit:
			x.grow(limit)
		case short || len(data) > limit:
			return errExpands
		default:
			x.data = data
			return err
		}
	}
}

// unsnap reads one block, or the blocks of Java's framing.
func (x *expander) unsnap(src []byte, limit int) error {
	if len(src) < xerialHeadBytes || !bytes.HasPrefix(src, []byte(xerialMagic)) {
		return x.unsnapBlock(src, limit)
	}
	for src = src[xerialHeadBytes:]; len(src) > 0; {
		if len(src) < 4 || int64(be.Uint32(src)) > int64(len(src)-4) {
			return io.ErrUnexpectedEOF
		}
		end := 4 + int(be.Uint32(src))
		if err := x.unsnapBlock(src[4:end], limit); err != nil {
			return err
		}
		src = src[end:]
	}
	return nil
}

func (x *expander) unsnapBlock(block []byte, limit int) error {
	size, err := snappy.DecodedLen(block)
	if err != nil {
		return err
	} else if size > limit-len(x.data) {
		return errExpands
	}
	at := len(x.data)
	x.data = slices.Grow(x.data, size)[:at+size]
	_, err = snappy.DecodeStrict(x.data[at:], block)
	return err
}

// compress appends src in the codec.
func (c Codec) compress(dst, src []byte) []byte {
	out := bytes.NewBuffer(dst)
	var w io.WriteCloser
	switch c {
	case Gzip:
		w = gzip.NewWriter(out)
	case LZ4:
		frames := lz4.NewWriter(out)
		_ = frames.Apply(lz4.BlockSizeOption(lz4.Block64Kb)) // It is a valid size.
		w = frames
	case Snappy:
		return append(dst, snappy.Encode(nil, src)...)
	case Zstd:
		return zstdEncoder().EncodeAll(src, dst)
	default:
		return append(dst, src...)
	}
	_, _ = w.Write(src) // Writing to memory cannot fail.
	_ = w.Close()
	return out.Bytes()
}
