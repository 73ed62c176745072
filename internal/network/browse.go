package network

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/selector"
)

// This file looks into other brokers' parts, and lets them look into this one's.
// A part keeps nothing between two pages.
//
//	page = bookmark count (deliveries redelivered message)...

// maxOfferPages bounds the search for a message that a puller wants. If there is
// more to look through, the puller is told to try.
const maxOfferPages = 16

func (r remote) Browse(vhost, queue, selector string) func() []broker.Delivery {
	name := demand.Name{VHost: vhost, Name: queue}
	var parts []demand.Peer
	r.loop.call(func(done func()) {
		parts = r.member.Demand.Parts(name)
		done()
	})
	var bookmark string
	return func() (found []broker.Delivery) {
		for len(found) == 0 && len(parts) > 0 {
			var page []byte
			r.loop.call(func(done func()) {
				r.member.Page(name, parts[0], selector, bookmark, func(answer []byte) {
					page = answer
					done()
				})
			})
			var err error
			before := bookmark
			if found, bookmark, err = decodePage(page); err != nil {
				r.logger.Warn("a browser passes over the part of a broker that gave no readable answer", "vhost", vhost, "queue", queue)
			}
			if bookmark == "" || bookmark == before {
				parts, bookmark = parts[1:], ""
			}
		}
		return found
	}
}

// partFor returns the local part, or nil if there is none or the selector is not valid.
func (h *host) partFor(n demand.Name, text string) (*broker.Queue, *selector.Selector) {
	sel, err := selector.Parse(text)
	if err != nil {
		return nil, nil
	}
	return h.part(n.VHost, n.Name), sel
}

func (h *host) Page(n demand.Name, text, bookmark string) []byte {
	q, sel := h.partFor(n, text)
	if q == nil {
		return encodePage(nil, nil)
	}
	return encodePage(q.Page(sel, []byte(bookmark)))
}

func (h *host) Offers(n demand.Name, text string, to demand.Peer) bool {
	q, sel := h.partFor(n, text)
	if q == nil {
		return false
	}
	if q.Poll(); !q.Lends(uint64(to), sel) {
		return false
	}
	groups := h.groups[n].from
	if sel == nil && groups == nil {
		return q.Ready() > 0
	}
	var found []broker.Delivery
	var bookmark []byte
	for range maxOfferPages {
		found, bookmark = q.Page(sel, bookmark)
		for _, d := range found {
			group := d.Message.Group()
			if group == "" || groups == nil || groups.Anywhere {
				return true
			}
			if home := groups.Home[broker.BucketOf(group)]; home == 0 || home == to {
				return true
			}
		}
		if len(bookmark) == 0 {
			return false
		}
	}
	return true
}

func encodePage(found []broker.Delivery, bookmark []byte) []byte {
	page := binary.AppendUvarint(binenc.AppendString(nil, bookmark), uint64(len(found)))
	var encoded []byte
	for _, d := range found {
		encoded = d.Message.AppendTo(encoded[:0])
		page = append(binary.AppendUvarint(page, uint64(d.Deliveries)), binenc.Bits(d.Redelivered))
		page = binenc.AppendString(page, encoded)
	}
	return page
}

func decodePage(page []byte) (found []broker.Delivery, bookmark string, err error) {
	r := binenc.NewReader(page)
	bookmark = r.Text()
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		d := broker.Delivery{Deliveries: uint32(min(r.Uvarint(), math.MaxUint32))}
		r.Bits(&d.Redelivered)
		if d.Message, err = message.Decode(bytes.Clone(r.Bytes())); err != nil {
			return nil, "", err
		}
		found = append(found, d)
	}
	if err := r.End(); err != nil {
		return nil, "", err
	}
	return found, bookmark, nil
}
