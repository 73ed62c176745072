// Package testkit has what the tests of many packages need. It imports nothing
// of Weft, so any of them may use it.
package testkit

import (
	"strings"
	"sync"
)

// Failer is what *testing.T, *testing.B and *rapid.T share.
type Failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Must ends the test if err is not nil.
func Must(t Failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Log keeps what is written to it, and may be read meanwhile.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

// Write never fails.
func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

// String returns all that has been written.
func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
