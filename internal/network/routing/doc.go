// Package routing tells every broker in a network what every other broker has,
// and which way to reach it.
//
// A [Machine] has no socket, disk, clock or goroutine, and is not safe for
// concurrent use. The caller feeds it events and then calls [Machine.Flush],
// whose [Output] says what to send, what to store and what has changed. The same
// events always give the same output.
//
//	m, err := routing.New(config)
//	m.Load(key, value)          // everything that an earlier run stored
//	m.Set(key, value, durable)  // every own record, before the first Flush
//	for {
//		// Any of Configure, LinkUp, LinkDown, DialFailed, Receive, Set, Delete, Forget.
//		out := m.Flush()
//	}
//
// # What is shared
//
// Each broker owns one state: its name, its links, and a set of records whose
// keys and values mean nothing to this package. Only the owner changes it, and
// each change gets a higher version. Others hold copies, and replace a copy
// only by a newer one, in one step.
//
// Neighbours open a link by listing the versions they hold. From then on each
// knows a lower bound on what the other has, and sends what is missing: a
// difference if it has one that fits, else the whole state. Links are reliable
// and ordered, so nothing is acknowledged or repeated, and a network in which
// nothing changes is silent.
//
// # Restarts
//
// Versions come in blocks of 2³², and each start opens a new block, so the disk
// is written once per block. A broker that hears of a higher version of itself,
// because it was restored from an old copy, jumps past it. If the same rival
// keeps answering those jumps, two live brokers share an identity, and the one
// that started later withdraws.
//
// Only the durable part of a copy is stored. Once loaded it is marked as a
// remnant, here and on the wire. A remnant spreads to brokers that know less,
// yields to a complete copy of the same version, and never makes its owner
// reachable.
//
// # Forgetting
//
// To forget a broker is to flood an empty copy that outranks the rest of its
// block of versions. Old gossip cannot undo that. The broker itself can, by
// starting again or by jumping.
package routing
