package stream

import "fmt"

// This file holds the writes that concern groups.

func (w *Write) checkOffset(id GroupID, p *Partition, o Offset) error {
	if p.stream.Deleted() {
		return ErrGone
	} else if len(o.Note) > MaxNoteBytes {
		return fmt.Errorf("%w: an offset's note has at most %d bytes", ErrLimit, MaxNoteBytes)
	}
	return p.stream.space.RoomForGroup(id)
}

func (p *Partition) offsetKey(id GroupID) []byte {
	return p.appendKey(append(p.stream.space.groupKey(id), offsetRow))
}

// CommitOffset sets where a group will go on reading a partition.
func (w *Write) CommitOffset(id GroupID, p *Partition, o Offset) error {
	err := w.checkOffset(id, p, o)
	if err == nil {
		w.putOffset(id, p, o)
	}
	return err
}

func (w *Write) putOffset(id GroupID, p *Partition, o Offset) {
	w.ops.Put(groupsTable, p.offsetKey(id), o.encode())
	w.then = append(w.then, func() {
		sp := p.stream.space
		was, _ := p.Committed(id)
		if sp.setOffset(id, p, o); sp.Advanced != nil {
			sp.Advanced(id, Span{p, was.Offset, min(o.Offset, p.Bounds().End)})
		}
	})
}

// DeleteOffset undoes CommitOffset.
func (w *Write) DeleteOffset(id GroupID, p *Partition) {
	sp := p.stream.space
	w.ops.Delete(groupsTable, p.offsetKey(id))
	w.then = append(w.then, func() {
		sp.mu.Lock()
		defer sp.mu.Unlock()
		if g := sp.groups[id]; g != nil {
			if delete(g.offsets[p.stream], p.index); len(g.offsets[p.stream]) == 0 {
				delete(g.offsets, p.stream)
			}
		}
	})
}

// SaveState stores what a group's protocol wants to know of it after a restart.
func (w *Write) SaveState(sp *Space, id GroupID, state []byte) error {
	if sp.dropped {
		return ErrGone
	} else if err := sp.RoomForGroup(id); err != nil {
		return err
	}
	w.ops.Put(groupsTable, append(sp.groupKey(id), groupStateRow), state)
	w.then = append(w.then, func() {
		sp.mu.Lock()
		defer sp.mu.Unlock()
		sp.group(id).state = state
	})
	return nil
}

// Delete removes a group that has no members, with its offsets, and waits for that.
func (sp *Space) Delete(id GroupID) error {
	return sp.logs.Do(func(w *Write) error { return w.deleteGroup(sp, id) })
}

func (w *Write) deleteGroup(sp *Space, id GroupID) error {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if g := sp.groups[id]; g == nil {
		return ErrNoGroup
	} else if g.members != nil {
		return ErrGroupInUse
	}
	w.ops.DeletePrefix(groupsTable, sp.groupKey(id))
	w.then = append(w.then, func() {
		sp.mu.Lock()
		defer sp.mu.Unlock()
		if g := sp.groups[id]; g != nil && g.members != nil { // One has joined meanwhile.
			g.state = nil
			clear(g.offsets)
		} else {
			delete(sp.groups, id)
		}
	})
	return nil
}
