package network

import (
	"errors"
	"strings"
	"testing"
)

func (s *site) refusesDrain(reason string) {
	s.t.Helper()
	if err := s.BeginDrain(); !errors.Is(err, ErrCannotDrain) || !strings.Contains(err.Error(), reason) {
		s.t.Errorf("got %v, want a refusal with %q", err, reason)
	}
	if s.inspect(func(h *host) bool { return h.member.Demand.Leaving(h.self) })() {
		s.t.Error("the broker still says that it leaves")
	}
}

func TestDrainRefusesMessagesThatMayNotLeave(t *testing.T) {
	a, _, _ := star(t)
	a.app().use("weft://mine").send(letter{to: "weft://mine"}, "private")
	a.refusesDrain("may not leave their broker")
}

func TestDrainRefusesToStrandABrokerThatDrains(t *testing.T) {
	a, hub, _ := star(t)
	must(t, a.BeginDrain())
	hub.refusesDrain(`cut broker "a" off`)
}

func TestDrainRefusesUntilAPreparedTransactionHasEnded(t *testing.T) {
	a, _, _ := star(t)
	tx := a.app().use("q").Begin()
	must(t, tx.Publish(letter{to: "q"}.with("prepared")))
	must(t, tx.Prepare("branch"))
	a.refusesDrain("prepared XA transactions")
	tx.Rollback()
	eventually(t, "the drain begins", func() bool { return a.BeginDrain() == nil })
}
