package insight

import (
	"context"
	"maps"
	"math"
	"sync"
	"time"
)

// A rate covers the last one to two seconds for a caller that polls. A first
// caller waits for minSpan, so that nothing need be sampled while nobody asks.
const (
	minSpan   = 250 * time.Millisecond
	usualSpan = time.Second
	maxSpan   = 6 * time.Second
	maxSeries = 1024
)

// meter keeps the last two readings of what has lately been asked about.
type meter struct {
	mu     sync.Mutex
	series map[any][2]reading // The newer first.
}

type reading struct {
	at    time.Time
	value any
}

// span is the time between two readings.
type span time.Duration

// rate returns how fast a total has grown, to a tenth. One that has fallen was of something that has gone.
func (s span) rate(before, now uint64) float64 {
	if now < before {
		return 0
	}
	return math.Round(10*float64(now-before)/time.Duration(s).Seconds()) / 10
}

// measure returns a reading of now, and an earlier one.
func measure[T any](ctx context.Context, m *meter, key any, read func() T) (before, now T, between span) {
	now = read()
	base := m.note(key, reading{time.Now(), now})
	if wait := minSpan - time.Since(base.at); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
		now = read()
	}
	return base.value.(T), now, span(max(time.Since(base.at), time.Millisecond))
}

// note returns the best reading to compare r with, which is r itself if there is none.
func (m *meter) note(key any, r reading) reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.series == nil {
		m.series = map[any][2]reading{}
	}
	maps.DeleteFunc(m.series, func(_ any, last [2]reading) bool { return r.at.Sub(last[0].at) > maxSpan })
	last, known := m.series[key]
	switch {
	case !known && len(m.series) < maxSeries:
		m.series[key] = [2]reading{r, r}
		return r
	case !known:
		return r
	case r.at.Sub(last[0].at) >= usualSpan:
		m.series[key] = [2]reading{r, last[0]}
		return last[0]
	}
	return last[1]
}
