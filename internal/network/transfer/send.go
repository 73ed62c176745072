package transfer

import "slices"

// window is a lane's account with its outlet.
type window struct {
	outletOpen bool
	granted    Credit
	base       uint64 // The number of the outlet's first message.
	takenBytes uint64 // Since the outlet opened.
	heldBytes  uint64 // Taken and not yet settled.
	busy       bool   // Counted in Engine.busy.
}

func (l *outbound) shutOutlet() {
	if l.outletOpen {
		l.hold.Shut()
		l.outletOpen = false
	}
}

func (l *outbound) countBusy() {
	if busy := l.state == open && l.heldBytes > 0; busy != l.busy {
		if l.busy = busy; busy {
			l.engine.busy++
		} else {
			l.engine.busy--
		}
	}
}

// grant passes the target's credit on to the outlet, within the lane's window.
func (l *outbound) grant() {
	e := l.engine
	fresh := !l.outletOpen
	if fresh {
		l.outletOpen, l.base, l.takenBytes = true, l.next, 0
	}
	// Idle lanes may all wake at once, so each is promised less than a busy one.
	sharers := e.outbound.Len()
	if l.busy {
		sharers = e.busy
	}
	shareBytes := uint64(max(1, min(windowBytes, sharedWindowBytes/sharers)))
	limit := min(l.credit.limit, l.next-uint64(len(l.entries))+windowMessages)
	c := Credit{
		Limit:      max(limit, l.base) - l.base,
		Room:       max(min(l.credit.room, limit), l.base) - l.base,
		LimitBytes: max(l.takenBytes+shareBytes, l.heldBytes) - l.heldBytes,
		Weight:     max(1, l.credit.weight),
		Priority:   l.credit.priority,
		Wants:      l.credit.wants,
	}
	if fresh || !c.equal(l.granted) {
		l.granted = c
		l.hold.Grant(c)
	}
}

func (c Credit) equal(d Credit) bool {
	return c.Limit == d.Limit && c.Room == d.Room && c.LimitBytes == d.LimitBytes &&
		c.Weight == d.Weight && c.Priority == d.Priority && slices.Equal(c.Wants, d.Wants)
}

// take numbers what the outlet holds and commits it to the hold.
func (l *outbound) take() {
	e := l.engine
	l.countBusy()
	l.grant()
	entries := l.hold.Take()
	if len(entries) == 0 {
		return
	}
	// Behind a durable hand-over even transient messages join the chain, so that
	// a failure cannot let them overtake.
	durable := l.storedUntil > l.ready
	for i := range entries {
		entry := &entries[i]
		entry.Number = l.next
		l.next++
		size := uint64(entry.Message.Size())
		l.takenBytes += size
		l.heldBytes += size
		durable = durable || entry.Stored
	}
	end := l.next
	if durable {
		l.storedUntil = end
	}
	l.sealed = end > MaxNumber/2
	l.committing, l.source.takenAt = append(l.committing, entries), e.now
	l.hold.HandOver(entries, durable, func(err error) { l.handedOver(entries, end, err) })
}

func (l *outbound) handedOver(entries []Entry, end uint64, err error) {
	e := l.engine
	e.dueOutbound.Add(l)
	l.committing = slices.Delete(l.committing, 0, 1)
	l.ready = end
	switch {
	case err != nil:
		l.settle(entries)
		l.failing, l.commitAt = true, e.now.Add(minRetry)
	case len(l.entries) == 0:
		l.entries = entries
	default:
		l.entries = append(l.entries, entries...)
	}
	l.failing = l.failing && len(l.committing) > 0
}

// settle takes entries out of the window and lets go of their messages.
func (l *outbound) settle(entries []Entry) {
	// A restored lane never counted its entries, and needs no window.
	for i := range entries {
		l.heldBytes -= min(l.heldBytes, uint64(entries[i].Message.Size()))
	}
	clear(entries)
}

func (l *outbound) acknowledge(below uint64) {
	n := l.indexOf(below)
	if n == 0 {
		return
	}
	for i := n - 1; i >= 0; i-- {
		if l.entries[i].Stored {
			l.hold.Release(l.entries[i].Place)
			break
		}
	}
	l.engine.stats.Sent += uint64(n)
	l.retry, l.refusal = 0, ""
	l.settle(l.entries[:n])
	if l.entries = l.entries[n:]; len(l.entries) == 0 {
		l.entries = nil
	}
}

// send puts on the route whatever is committed and not yet sent. Numbers with no
// entry are skipped explicitly, since they used up the target's credit.
func (l *outbound) send() {
	for rest := l.entries[l.indexOf(l.sent):]; l.sent < l.ready; {
		n := 0
		for size := 0; n < len(rest) && size < batchBytes; n++ {
			size += rest[n].Message.Size()
		}
		to := l.ready
		if n < len(rest) {
			to = rest[n].Number
		}
		l.sendData(to, rest[:n])
		l.sent, l.doubt, rest = to, to, rest[n:]
	}
}

func (l *outbound) sendData(to uint64, entries []Entry) {
	e := l.engine
	frame := head{kindData, l.ID, l.token}.appendTo(e.frame[:0])
	frame = appendData(frame, l.sent, to, l.newsFor(entries), entries)
	if len(frame) <= pieceBytes {
		e.frame = frame
		e.paths.Send(l.route, l.Destination, frame)
		return
	}
	e.frame = nil // It may be the start of the large frame.
	for body := frame[headBytes:]; len(body) > 0; {
		n, last := min(len(body), pieceBytes), byte(0)
		if n == len(body) {
			last = 1
		}
		e.frame = append(append(head{kindPiece, l.ID, l.token}.appendTo(e.frame[:0]), last), body[:n]...)
		e.paths.Send(l.route, l.Destination, e.frame)
		body = body[n:]
	}
}

// newsFor lists what the target must have heard to answer these messages.
func (l *outbound) newsFor(entries []Entry) (news []News) {
	previous := ""
	for i := range entries {
		queue := entries[i].Message.ReplyTo()
		if queue == "" || queue == previous {
			continue
		}
		previous = queue
		if n, ok := l.engine.paths.NewsOf(l.Destination.VHost, queue); ok && !slices.Contains(news, n) {
			news = append(news, n)
		}
	}
	return news
}
