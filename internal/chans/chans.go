// Package chans has the two ways in which a channel with no values is used
// without waiting: to wake a goroutine, and to say that something has ended.
package chans

// Signal wakes one goroutine, which receives from it. Those raised while it is busy count as one.
type Signal chan struct{}

// NewSignal returns one that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks, so it is safe under any lock.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// IsClosed is for a channel on which nothing is sent.
func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
