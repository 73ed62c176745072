//go:build !linux

package bench

import "time"

// napPrecisely sleeps for about d.
func napPrecisely(d time.Duration) { time.Sleep(d) }
