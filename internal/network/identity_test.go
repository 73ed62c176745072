package network

import (
	"testing"
	"time"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store"
)

func TestAResetFlagsWhatWaitsOrIsDelayedAcrossRestarts(t *testing.T) {
	t.Parallel()
	s := newSite(t, "copy").start()
	sender := s.app().use("q")
	late := letter{to: "q"}.with("delayed")
	late.Extra = &message.Extra{DeliverAt: time.Now().Add(time.Second).UnixMilli()}
	must(t, sender.session.PublishTrusted(late))
	sender.send(letter{to: "q"}, numbers(0, 200)...)
	s.stop()
	st, err := store.Open(store.Options{Dir: s.dir})
	must(t, err)
	must(t, PrepareReset(st))
	must(t, st.Close())
	s.start().stop()

	s.start().awaitReady("q", 201)
	s.app().send(letter{to: "q"}, "new")
	browser, err := s.app().Browse("q", nil)
	must(t, err)
	seen := 0
	for page := browser.Next(64); len(page) > 0; page = browser.Next(64) {
		for _, d := range page {
			if seen++; d.Redelivered != (string(d.Message.Body()) != "new") {
				t.Errorf("%q has the flag %v", d.Message.Body(), d.Redelivered)
			}
		}
	}
	if seen != 202 {
		t.Errorf("saw %d messages", seen)
	}
}
