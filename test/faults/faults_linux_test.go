//go:build interop

package faults

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"
)

// fault is one injection.
type fault struct {
	kind
	number   int
	atLeader bool
	brief    bool          // It is not held until the cell has coped with it.
	lasts    time.Duration // If set, it is held for so long instead.
	among    []*node       // If set, only these can be aimed at.
	file     string        // One of fileKinds, if it harms a file.
	random   *rand.Rand    // Its own, so that what the cell does cannot shift the next fault's choices.

	victims []*node
	detail  string
}

// kind is a way to break a cell. Its inject sets the victims and returns how to
// end the fault, or nil if the faults under way leave it nothing to strike.
type kind struct {
	name   string
	inject func(r *run, f *fault) (end func())
}

var kinds = []kind{
	{"kill -9", (*run).killOne},
	{"kill -9 of all", (*run).killAll},
	{"SIGTERM", (*run).terminateOne},
	{"SIGSTOP", (*run).pause},
	{"partition", func(r *run, f *fault) func() { return r.cut(f, true, true) }},
	{"one-way partition", func(r *run, f *fault) func() {
		outward := f.random.IntN(2) == 0
		return r.cut(f, outward, !outward)
	}},
	{"one-way dialling", (*run).blockDials},
	{"broken link", (*run).breakLink},
	{"wipe", (*run).wipe},
	{"flipped bit", func(r *run, f *fault) func() { return r.harmFile(f, flipBit) }},
	{"truncated file", func(r *run, f *fault) func() { return r.harmFile(f, cutShort) }},
}

// longAbsence takes so long that only one deck in slowDecks has it.
var longAbsence = kind{"absence beyond the log", (*run).keepAway}

const slowDecks = 6

// plan deals faults from shuffled decks of the kinds, into rounds within which they overlap.
func plan(seed uint64, count, maxOverlap int) (rounds [][]*fault) {
	random := rand.New(rand.NewPCG(seed, 0))
	var faults []*fault
	for decks := 1; len(faults) < count; decks++ {
		deck := slices.Clone(kinds)
		if decks%slowDecks == 0 {
			deck = append(deck, longAbsence)
		}
		for _, i := range random.Perm(len(deck)) {
			faults = append(faults, &fault{
				kind: deck[i], number: 1 + len(faults), atLeader: random.IntN(3) > 0, brief: random.IntN(4) == 0,
				file: fileKinds[random.IntN(len(fileKinds))], random: rand.New(rand.NewPCG(seed, random.Uint64())),
			})
		}
	}
	for faults = faults[:count]; len(faults) > 0; {
		size := min(len(faults), 1+random.IntN(maxOverlap))
		rounds, faults = append(rounds, faults[:size]), faults[size:]
	}
	return rounds
}

// aim chooses up to count victims among the nodes that qualify.
func (r *run) aim(f *fault, count int, qualifies func(*node) bool) bool {
	nodes := r.where(func(n *node) bool { return qualifies(n) && (f.among == nil || slices.Contains(f.among, n)) })
	f.random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	if i := slices.IndexFunc(nodes, func(n *node) bool { return n.Name == r.leader }); i >= 0 && f.atLeader {
		nodes[0], nodes[i] = nodes[i], nodes[0]
	}
	f.victims = nodes[:min(count, len(nodes))]
	return len(f.victims) > 0
}

func anyNode(*node) bool { return true }

func awake(n *node) bool { return n.up && !n.paused }

func (r *run) restart(f *fault) func() {
	return func() {
		for _, i := range f.random.Perm(len(f.victims)) {
			r.start(f.victims[i])
		}
	}
}

func (r *run) killOne(f *fault) func() {
	if !r.aim(f, 1, func(n *node) bool { return n.up }) {
		return nil
	}
	r.kill(f.victims...)
	return r.restart(f)
}

// keepAway kills a node, and publishes until the others' log no longer reaches
// back to it. It then needs a snapshot over the data that it has.
func (r *run) keepAway(f *fault) func() {
	if len(r.where(func(n *node) bool { return n.faults > 0 })) > 0 {
		return nil
	}
	r.killForData(f)
	var left uint64 // Past the end of the victim's log.
	for began, trimmed := r.clock.now(), false; !trimmed; {
		r.fill(soleQueue, 10_000)
		if status, err := r.status(); err == nil {
			leader := status.Of(status.Leader)
			left = cmp.Or(left, leader.LastIndex)
			trimmed = leader.FirstIndex > left
		}
		if r.clock.now()-began > 5*stallLimit {
			r.t.Fatalf("the log still reaches back to record %d, for a node that is away", left)
		}
	}
	return r.restart(f)
}

func (r *run) killAll(f *fault) func() {
	if f.victims = r.where(func(n *node) bool { return n.up }); len(f.victims) == 0 {
		return nil
	}
	r.kill(f.victims...)
	return r.restart(f)
}

func (r *run) terminateOne(f *fault) func() {
	if !r.aim(f, 1, awake) {
		return nil
	}
	r.terminate(f.victims[0])
	return r.restart(f)
}

func (r *run) pause(f *fault) func() {
	if !r.aim(f, 1, awake) {
		return nil
	}
	n := f.victims[0]
	r.must(n.Signal(syscall.SIGSTOP))
	n.paused = true
	return func() {
		if n.paused { // Or else it was killed meanwhile.
			r.must(n.Signal(syscall.SIGCONT))
			n.paused = false
		}
	}
}

// killForData chooses a victim that leaves a majority with sound data, and kills it.
func (r *run) killForData(f *fault) *node {
	room := len(r.where((*node).unsound)) < r.minority()
	r.aim(f, 1, func(n *node) bool { return room || n.unsound() })
	r.kill(f.victims...)
	return f.victims[0]
}

func (r *run) wipe(f *fault) func() {
	n := r.killForData(f)
	r.must(n.Wipe())
	n.blank = true
	return r.restart(f)
}

func (r *run) harmFile(f *fault, h harm) func() {
	n := r.killForData(f)
	if f.detail = r.inflict(n, f.file, h, f.random); f.detail == "" {
		r.start(n)
		return nil
	}
	r.tally.files[f.file]++
	return r.restart(f)
}

// drop makes packets that match a selector of ip-rule(8) vanish on their way from
// some nodes to others. It returns how to let them through again.
func (r *run) drop(f *fault, from, to []*node, selector string) func() {
	rules := func(verb string) {
		var commands []string
		for _, n := range to {
			commands = append(commands, fmt.Sprintf("rule %s priority %d to %s %s table %s", verb, 1+f.number%1000, n.host, selector, voidTable))
		}
		for _, n := range from {
			r.must(n.IP(commands...))
		}
	}
	rules("add")
	return func() { rules("delete") }
}

func (r *run) spared(f *fault) []*node {
	return r.where(func(n *node) bool { return !slices.Contains(f.victims, n) })
}

// cut drops what a minority sends to the others, what they send to it, or both.
func (r *run) cut(f *fault, outward, inward bool) func() {
	r.aim(f, 1+f.random.IntN(r.minority()), anyNode)
	var mends []func()
	if outward {
		mends, f.detail = append(mends, r.drop(f, f.victims, r.spared(f), "")), "mute"
	}
	if inward {
		mends, f.detail = append(mends, r.drop(f, r.spared(f), f.victims, "")), strings.TrimSpace(f.detail+" deaf")
	}
	from := r.clock.now()
	return func() {
		if slices.Contains(r.nodes, f.victims[0]) { // A single broker goes on alone.
			r.cuts = append(r.cuts, Cut{Minority: names(f.victims), BothWays: outward && inward, From: from, Until: r.clock.now()})
		}
		for _, mend := range mends {
			mend()
		}
	}
}

// blockDials is a firewall that stops the connections which a node makes, or
// those made to it. Unlike a cut of one direction, it leaves TCP working the other way.
func (r *run) blockDials(f *fault) func() {
	r.aim(f, 1, anyNode)
	from, to := f.victims, r.spared(f)
	if f.detail = "cannot dial"; f.random.IntN(2) == 0 {
		from, to, f.detail = to, from, "cannot be dialled"
	}
	return r.drop(f, from, to, "ipproto tcp dport "+cellPort)
}

// breakLink parts two nodes, which both still reach the rest.
func (r *run) breakLink(f *fault) func() {
	r.aim(f, 2, anyNode)
	one, other := f.victims[:1], f.victims[1:]
	f.victims, f.detail = one, "to "+other[0].Name
	there, back := r.drop(f, one, other, ""), r.drop(f, other, one, "")
	return func() {
		there()
		back()
	}
}

func names(nodes []*node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return names
}
