package rocketmq

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestALockLastsForItsTimeoutFromTheLastRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l locks
		queue := groupQueue{group: "g"}
		expect := func(client string, want bool) {
			t.Helper()
			if got := l.take(queue, client); got != want {
				t.Fatalf("%s got the lock: %v", client, got)
			}
		}
		expect("a", true)
		time.Sleep(LockTimeout / 2)
		expect("a", true)
		time.Sleep(LockTimeout)
		l.release(queue, "b")
		expect("b", false)
		time.Sleep(time.Nanosecond)
		expect("b", true)
		expect("a", false)
		l.release(queue, "b")
		expect("a", true)
	})
}
