package rocketmq

import (
	"maps"
	"slices"
)

// This file holds what clients knows of producers, who are asked about transactions and get replies.

func (cs *clients) employ(s *session, group string) {
	if len(s.producing) >= MaxGroups {
		return
	} else if s.producing == nil {
		s.producing = map[string]struct{}{}
	}
	if cs.producers[group] == nil {
		cs.producers[group] = map[*session]struct{}{}
	}
	s.producing[group], cs.producers[group][s] = struct{}{}, struct{}{}
}

func (cs *clients) retire(s *session, group string) {
	delete(s.producing, group)
	if delete(cs.producers[group], s); len(cs.producers[group]) == 0 {
		delete(cs.producers, group)
	}
}

// produces registers a session ahead of its next heartbeat.
func (cs *clients) produces(s *session, group string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.employ(s, group)
}

// producersOf returns a group's, in any order.
func (cs *clients) producersOf(group string) []*session {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return slices.Collect(maps.Keys(cs.producers[group]))
}

// name has the replies for a client's id go to a session, unless another user's has that id.
func (cs *clients) name(s *session, id string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.byID[s.id] == s {
		delete(cs.byID, s.id)
	}
	if holder := cs.byID[id]; id != "" && (holder == nil || holder.user.Name() == s.user.Name()) {
		s.id, cs.byID[id] = id, s
	}
}

// presume names a session that asks for a reply before its first heartbeat. One that
// has a name, or gives another's, is only passing a request on.
func (cs *clients) presume(s *session, id string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if s.id == "" && id != "" && cs.byID[id] == nil {
		s.id, cs.byID[id] = id, s
	}
}

func (cs *clients) named(id string) *session {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.byID[id]
}
