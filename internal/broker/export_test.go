package broker

import "strconv"

// crowd brings a map to a size with entries that only count, and must go before anything reads them.
func crowd[V any](entries map[string]*V, size int) (undo func()) {
	missing := size - len(entries)
	for i := range missing {
		entries[strconv.Itoa(i)] = nil
	}
	return func() {
		for i := range missing {
			delete(entries, strconv.Itoa(i))
		}
	}
}

func (v *VHost) CrowdExchanges(size int) (undo func())   { return crowd(v.exchanges, size) }
func (v *VHost) CrowdPrepared(size int) (undo func())    { return crowd(v.prepared, size) }
func (s *Session) CrowdConsumers(size int) (undo func()) { return crowd(s.consumers, size) }

func (v *VHost) RoomForBinding(others int) error { return v.roomForBinding(others) }

func (q *Queue) TimesInForce() (ttlMillis, expiresMillis int64) {
	return q.inForce().TTLMillis, q.inForce().expiresMillis
}
