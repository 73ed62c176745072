package rocketmq

import (
	"testing"
	"time"
)

func TestOwnTopicsStopAtTheirLimitUntilSomeAreDeleted(t *testing.T) {
	var own ownTopics
	now, oneShort := time.Now(), func() int { return MaxOwnTopics - 1 }
	if got := [...]bool{own.take(now, oneShort), own.take(now, oneShort), own.take(now.Add(time.Second), oneShort)}; got != [...]bool{true, false, true} {
		t.Errorf("the last, one more, and one after a deletion get %v", got)
	}
}
