package store

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash"
	"io"
	"time"

	bolt "go.etcd.io/bbolt"
)

// rowHeaderBytes precede a row in a copy: its bucket's place in copiedBuckets
// (1), the length of its key (2) and that of its value with the checksum (4).
const rowHeaderBytes = 7

// WriteTo writes the copy, and checks each row and body on the way. It returns a
// DamageError if one is not what was stored, and ErrClosed if the store closes.
// What it has written by then is refused by every reader.
func (c *Copy) WriteTo(w io.Writer) (int64, error) {
	c.mu.Lock()
	again := c.begun
	c.begun = true
	c.mu.Unlock()
	if again {
		return 0, errors.New("a copy can be written only once")
	}
	if <-c.spooled; c.spoolErr != nil {
		return 0, c.spoolErr
	}
	out := newCopyWriter(w, c.Taken)
	err := c.write(out)
	if err == nil {
		err = out.finish()
	} else if out.sink.err == nil {
		if closed := c.valid(); closed != nil {
			err = closed
		}
		out.giveUp(err)
	}
	return out.sink.bytes, err
}

func (c *Copy) write(out *copyWriter) error {
	db := c.checkpoint.database
	if err := db.checkPages(c.checkpoint.file, false); err != nil {
		return err
	}
	contents, err := db.audit()
	if err != nil {
		return err
	}
	m := manifest{Version: copyVersion, IdentityHex: hex.EncodeToString(c.Identity[:]), CopyInfo: c.CopyInfo}
	m.Bytes += contents.rowBytes
	text, err := json.MarshalIndent(m, "", "  ")
	if err == nil {
		err = out.member(manifestMember, append(text, '\n'))
	}
	if err == nil {
		err = out.begin(rowsMember, contents.rowBytes)
	}
	if err == nil {
		err = db.writeRows(out)
	}
	bodies := newBodyChecker(c.dir)
	for i := 0; i < len(contents.segments) && err == nil; i++ {
		err = c.writeBodies(out, bodies, contents.segments[i])
	}
	return err
}

func (db *database) writeRows(w io.Writer) error {
	return db.view(func(tx *bolt.Tx) error {
		var head []byte
		return db.eachRow(tx, func(bucket int, key, stored []byte) error {
			db.touch(tx)
			head = le.AppendUint32(le.AppendUint16(append(head[:0], byte(bucket)), uint16(len(key))), uint32(len(stored)))
			head = append(head, key...)
			if _, err := w.Write(head); err != nil {
				return err
			}
			_, err := w.Write(stored)
			return err
		})
	})
}

func (c *Copy) writeBodies(out *copyWriter, bodies *bodyChecker, s *segmentTally) error {
	defer c.unpin(s.id)
	if err := c.valid(); err != nil {
		return err
	}
	live, err := c.checkpoint.liveBodies(s.id, s.isCopy)
	if err != nil {
		return err
	}
	if err := out.begin(bodiesMember(s.id), live.bytes); err != nil {
		return err
	}
	return bodies.pass(out, live)
}

// copyWriter writes the members of a copy.
type copyWriter struct {
	sink    *summingWriter
	buffer  *bufio.Writer
	archive *tar.Writer
	taken   time.Time
	left    int64 // Of the present member.
}

type summingWriter struct {
	w     io.Writer
	sum   hash.Hash
	bytes int64
	err   error
}

func (s *summingWriter) Write(p []byte) (n int, _ error) {
	n, s.err = s.w.Write(p)
	s.sum.Write(p[:n])
	s.bytes += int64(n)
	return n, s.err
}

func newCopyWriter(w io.Writer, taken time.Time) *copyWriter {
	sink := &summingWriter{w: w, sum: sha256.New()}
	buffer := bufio.NewWriterSize(sink, copyBufferBytes)
	return &copyWriter{sink: sink, buffer: buffer, archive: tar.NewWriter(buffer), taken: taken.Truncate(time.Second)}
}

func (w *copyWriter) begin(name string, size int64) error {
	w.left = size
	// GNU's format holds any size in the one header block.
	return w.archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: w.taken, Format: tar.FormatGNU})
}

func (w *copyWriter) Write(p []byte) (int, error) {
	n, err := w.archive.Write(p)
	w.left -= int64(n)
	return n, err
}

func (w *copyWriter) member(name string, content []byte) error {
	if err := w.begin(name, int64(len(content))); err != nil {
		return err
	}
	_, err := w.Write(content)
	return err
}

func (w *copyWriter) finish() error {
	if err := w.begin(sumMember, sumBytes); err != nil {
		return err
	}
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	_, err := w.sink.Write(streamEnd(w.sink.sum))
	return err
}

// giveUp tells the reader why the copy ends early, unless it has seen nothing
// yet, in which case the caller has better means.
func (w *copyWriter) giveUp(reason error) {
	if w.sink.bytes == 0 {
		return
	}
	var err error
	for w.left > 0 && err == nil {
		_, err = w.Write(zeroBlock[:min(w.left, blockBytes)])
	}
	text := reason.Error()
	if err == nil && w.member(failureMember, []byte(text[:min(len(text), maxFailureBytes)])) == nil && w.archive.Close() == nil {
		_ = w.buffer.Flush() // The reader refuses the copy with or without the reason.
	}
}
