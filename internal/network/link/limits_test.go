package link

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestADialThatHangsIsGivenUpAndMadeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lasted []time.Duration
		b := newBroker(t, 1, func(o *Options) {
			o.DialFailed = nil
			o.Dial = func(ctx context.Context, _ string) (net.Conn, error) {
				began := time.Now()
				<-ctx.Done()
				lasted = append(lasted, time.Since(began))
				return nil, ctx.Err()
			}
		})
		b.SetTargets([]Target{pipeTarget})
		time.Sleep(11 * time.Second)
		if b.Close(); len(lasted) != 3 || lasted[0] != 5*time.Second || lasted[1] != 5*time.Second {
			t.Errorf("the dials lasted %v, want two of 5s and a third that was under way", lasted)
		}
	})
}
