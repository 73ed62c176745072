package retained

import (
	"strings"
	"time"
)

// Match gives f, in runs, the live records that an MQTT filter matches. f runs under
// the Set's lock, so that no later write can overtake what it does with them. What
// it returns runs without the lock, and ends the search if it fails.
func (s *Set) Match(vhost, filter string, f func([]*Record) (then func() error)) error {
	levels := strings.Split(pathOf(vhost, filter), separator)
	for from, more := "", true; more; {
		var found []*Record
		var then func() error
		s.mu.RLock()
		if found, from, more = s.matchStep(levels, from); len(found) > 0 {
			then = f(found)
		}
		s.mu.RUnlock()
		if then == nil {
			continue
		}
		if err := then(); err != nil {
			return err
		}
	}
	return nil
}

// matchStep leaps over what cannot match, so a filter costs what its wildcards span.
func (s *Set) matchStep(filter []string, from string) (found []*Record, next string, more bool) {
	now, bytes, looked := time.Now().UnixMilli(), int64(0), 0
	for next, more = from, true; more && looked < stepRecords && bytes < stepBytes; {
		more = false
		s.byPath.AscendGreaterOrEqual(&Record{path: next}, func(r *Record) bool {
			if looked++; looked > stepRecords || bytes >= stepBytes {
				next, more = r.path, true
				return false
			}
			matches, leap := compare(filter, r.path)
			if matches && r.Live(now) {
				found, bytes = append(found, r), bytes+r.Size()
			} else if leap != "" {
				next, more = leap, leap != end
			}
			return leap == ""
		})
	}
	return found, next, more
}

// end is the leap past every path.
const end = "\xff"

// past returns what sorts right after a path and all that lies beneath it.
func past(path string) string { return path + "\x01" }

// compare reports whether a path matches, and if not, perhaps the next that could.
func compare(filter []string, path string) (matches bool, leap string) {
	at := 0 // Where the path's next level starts.
	for i, want := range filter {
		wild := i > 0 && (want == "+" || want == "#")
		if at > len(path) {
			return wild && want == "#", ""
		}
		level, _, _ := strings.Cut(path[at:], separator)
		switch {
		case wild && i == 1 && strings.HasPrefix(level, "$"):
			return false, path[:at] + "%"
		case wild && want == "#":
			return true, ""
		case wild || level == want:
			at += len(level) + 1
		case level < want:
			return false, path[:at] + want
		case i == 0:
			return false, end
		default:
			return false, past(path[:at-1])
		}
	}
	if at > len(path) {
		return true, ""
	}
	return false, past(path[:at-1])
}

// Since returns some of the records that follow a Number, in order. If there are
// none, changed is closed when there may be.
func (s *Set) Since(number uint64) (records []*Record, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if records = s.since(number); len(records) == 0 && s.changed == nil {
		s.changed = make(chan struct{})
	}
	return records, s.changed
}

func (s *Set) since(number uint64) (records []*Record) {
	s.byNumber.AscendGreaterOrEqual(&Record{number: number + 1}, func(r *Record) bool {
		records = append(records, r)
		return len(records) < stepRecords
	})
	return records
}

// Digest sums up the records, of which the latest has this number.
func (s *Set) Digest() (d Digest, number uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.digest, s.last
}
