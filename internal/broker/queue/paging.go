package queue

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/broker/spill"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store"
)

const (
	pageEntries = 1024
	pageBytes   = 512 << 10
	// Spilled entries are written in chunks of this size, or at once if memory is tight.
	spillChunkBytes = 64 << 10
)

// spilled is the transient entries that are paged out, oldest first: the rest
// of a chunk that was read, the files, and the chunk that is being filled.
//
// Each records the last stored entry before it, so that paging in can merge the
// two kinds into the order in which they came.
type spilled struct {
	count     int
	bodyBytes int64
	reading   []byte
	files     *spill.FIFO
	writing   []byte
	failing   bool
}

func (q *Queue) spillEntry(b *band, e *Entry) {
	if b.spill == nil {
		b.spill = &spilled{files: q.env.Spill.NewFIFO()}
	}
	s, m := b.spill, e.Message
	s.count++
	s.bodyBytes += int64(e.bodySize)

	var scratch [128]byte
	envelope := m.AppendEnvelope(scratch[:0])
	before := len(s.writing)
	s.writing = binary.AppendUvarint(s.writing, b.lastSeq)
	s.writing = binary.AppendUvarint(s.writing, e.tag())
	s.writing = binary.AppendUvarint(s.writing, uint64(len(envelope)+len(m.Raw)))
	s.writing = append(append(s.writing, envelope...), m.Raw...)
	q.memory += int64(len(s.writing) - before)
	if len(s.writing) >= spillChunkBytes && !s.failing {
		q.flushSpill(b)
	}
}

// flushSpill writes the open chunk. If the disk refuses, the chunk stays in
// memory, where it counts towards the alarm, and the timer tries again.
func (q *Queue) flushSpill(b *band) {
	s := b.spill
	if s == nil || len(s.writing) == 0 {
		return
	}
	err := s.files.Write(s.writing)
	if err != nil && !s.failing {
		q.env.Logger.Warn("cannot move transient messages to disk; they stay in memory", "queue", q.cfg.Name, "error", err)
	}
	if s.failing = err != nil; s.failing {
		q.wakeAt(Now() + retryMillis)
		return
	}
	q.memory -= int64(len(s.writing))
	if s.writing = s.writing[:0]; cap(s.writing) > 2*spillChunkBytes || q.env.Memory.tight() {
		s.writing = nil
	}
}

func (q *Queue) clearSpill(b *band) {
	if s := b.spill; s != nil {
		s.files.Clear()
		q.memory -= int64(len(s.reading) + len(s.writing))
		b.spill = nil
	}
}

// pageIn moves the next paged-out entries into the empty window. It returns
// false if the disk failed, in which case the timer will try again.
func (q *Queue) pageIn(b *band) bool {
	for limit := min(q.windowLimit(), pageBytes); b.pagedOut() && b.windowBytes <= limit; {
		storedThrough := b.lastSeq
		if b.spill != nil {
			if err := q.openChunk(b); err != nil {
				if !q.beyondRepair(err) {
					return b.window.len() > 0
				}
				q.loseSpill(b)
				continue
			}
			storedThrough, _ = binary.Uvarint(b.spill.reading)
		}
		if b.stored > 0 && (b.loadFrom <= storedThrough || b.spill == nil) {
			if err := q.pageInStored(b, storedThrough, int(limit-b.windowBytes)); err != nil {
				q.retryRead(err)
				return b.window.len() > 0
			}
		} else {
			q.pageInSpilled(b)
		}
	}
	return true
}

func (q *Queue) openChunk(b *band) (err error) {
	switch s := b.spill; {
	case len(s.reading) > 0:
	case s.files.Empty():
		s.reading, s.writing, s.failing = s.writing, nil, false // The next chunk gets its own try.
	default:
		s.reading, err = s.files.Read()
		q.memory += int64(len(s.reading))
	}
	return err
}

func (q *Queue) pageInSpilled(b *band) {
	s := b.spill
	r := binenc.NewReader(s.reading)
	r.Uvarint()
	tag := r.Uvarint()
	m, err := message.Decode(bytes.Clone(r.Bytes())) // A copy, or one message would pin the chunk.
	if err != nil {
		q.beyondRepair(fmt.Errorf("%w: %w", spill.ErrDamaged, err))
		q.loseSpill(b)
		return
	}
	rest := r.Rest()
	q.memory -= int64(len(s.reading) - len(rest))
	s.reading = rest

	e := Entry{Message: m, band: q.bandOf(m), bodySize: uint32(m.BodySize())}
	e.setTag(tag)
	q.addToWindow(b, &e)
	s.bodyBytes -= int64(e.bodySize)
	if s.count--; s.count == 0 {
		q.clearSpill(b)
	}
}

func (q *Queue) loseSpill(b *band) {
	q.env.Dropped.Add(uint64(b.spill.count))
	b.count -= b.spill.count
	q.ready -= b.spill.count
	q.readyBytes -= b.spill.bodyBytes
	q.clearSpill(b)
}

func (q *Queue) pageInStored(b *band, through uint64, maxBytes int) error {
	found, err := q.env.Store.Read(b.list, b.loadFrom, through, pageEntries, maxBytes)
	if err != nil { // Go on without bodies, so that one damaged body costs only itself.
		if found, err = q.env.Store.Index(b.list, b.loadFrom, pageEntries); err != nil {
			return err
		}
	}
	b.loadFrom = through + 1
	for _, f := range found {
		if f.Seq > through {
			break
		}
		b.loadFrom = f.Seq + 1
		if _, taken := b.reclaimed[f.Seq]; taken || b.refused(f.Seq) {
			delete(b.reclaimed, f.Seq)
			continue
		}
		e := Entry{seq: f.Seq, bodySize: f.Weight, band: uint8(b.list - q.bands[0].list)}
		e.setTag(f.Tag)
		e.Redelivered = e.Redelivered || f.Seq <= b.mark.suspect
		e.Message, _ = message.Decode(f.Body) // If nil, fatten reports why.
		q.addToWindow(b, &e)
		b.stored--
	}
	if b.loadFrom > b.lastSeq && b.stored != 0 { // Trust the store over the count.
		b.count -= b.stored
		q.ready -= b.stored
		b.stored = 0
	}
	return nil
}

var errUnreadable = errors.New("stored message is unreadable")

// fatten reads the message of a thin entry.
func (q *Queue) fatten(e *Entry) error { return q.fattenFrom(q.bands[e.band].list, e) }

func (q *Queue) fattenFrom(list store.ListID, e *Entry) error {
	found, err := q.env.Store.Read(list, e.seq, e.seq, 1, 0)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return fmt.Errorf("%w: entry %d is missing", errUnreadable, e.seq)
	}
	if e.Message, err = message.Decode(found[0].Body); err != nil {
		return fmt.Errorf("%w: entry %d: %w", errUnreadable, e.seq, err)
	}
	q.memory += int64(e.Message.Size())
	return nil
}

// beyondRepair reports a failed read, and says whether to go on without what it
// was for. A damaged entry stays in the store, for whoever can restore the file.
func (q *Queue) beyondRepair(err error) bool {
	if _, damaged := errors.AsType[*store.DamageError](err); damaged || errors.Is(err, errUnreadable) || errors.Is(err, spill.ErrDamaged) {
		q.env.Logger.Error("passing over damaged messages", "queue", q.cfg.Name, "error", err)
		return true
	}
	q.retryRead(err)
	return false
}

func (q *Queue) retryRead(err error) {
	if errors.Is(err, store.ErrClosed) { // The broker is about to be closed too.
		return
	}
	q.env.Complaints.Do(func() { q.env.Logger.Error("cannot read the backlog; trying again", "queue", q.cfg.Name, "error", err) })
	q.wakeAt(Now() + retryMillis)
}
