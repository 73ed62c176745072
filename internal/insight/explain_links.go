package insight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/cell"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/network/routing"
)

// This file holds the causes that lie between brokers.

const majorityAdvice = "Bring the cell's missing nodes back. All that it has confirmed is on the disks of a majority."

// Leaderless explains any queue of a cell whose node has given this reason for serving nobody.
// It is false if that is not the lack of a majority.
func Leaderless(vhost, queue, reason string) (Explanation, bool) {
	return Explanation{
		Queue:   Queue{VHost: vhost, Name: queue, Parts: []Part{}, Missing: []Missing{}},
		Summary: "No queue of this cell can be read or written.",
		Causes:  []Cause{{Cause: NoMajority, Text: "The node has no leader, because " + reason + ".", Advice: majorityAdvice}},
	}, strings.Contains(reason, cell.NoMajority)
}

// barriers tells what lies between a broker's messages and the consumers, or the parts, that they are for.
func (in *inquest) barriers(broker string, r *partReport) {
	p := r.Part
	wantsConsumer := p.Ready > 0 && (!in.served(r) || r.Sample.Barred > 0)
	wantsPart := p.Outboxed > 0 && !slices.ContainsFunc(r.Reach.Holders, func(h network.Holder) bool { return h.Open })
	for _, h := range r.Reach.Holders {
		switch target := in.name(h.To); {
		case h.Open:
		case wantsConsumer && h.Consumers > 0:
			in.blame(broker, h.Way, fmt.Sprintf("Messages on %s cannot get to the %s on %s", broker, plural(h.Consumers, "consumer"), target))
		case wantsPart || slices.ContainsFunc(r.Reach.Lanes, func(l network.Lane) bool { return l.To == h.To && l.Carrying > 0 }):
			in.blame(broker, h.Way, fmt.Sprintf("Messages on %s cannot get to the queue on %s", broker, target))
		}
	}
}

// absentParts tells of the parts that could not be asked, and of a queue that is out of this broker's reach altogether.
func (in *inquest) absentParts() {
	self := in.name(in.Self)
	here := in.byID[in.Self]
	cutOff := (here == nil || here.Part == nil) && !slices.ContainsFunc(in.holders, func(h network.Holder) bool { return h.Open })
	for _, h := range in.holders {
		switch b := in.brokers[h.To]; {
		case h.Open || b == nil:
		case !b.Reachable && (h.Barrier == routing.Down || h.Barrier == routing.Unlinked):
			in.blame(b.Name, h.Way, fmt.Sprintf("%s has a part of the queue, but cannot be reached from %s", b.Name, self))
		case cutOff:
			in.blame(self, h.Way, fmt.Sprintf("What is published on %s cannot get to the queue on %s", self, b.Name))
		}
	}
}

// blame adds the cause for a way that is barred, unless its link has been blamed already.
func (in *inquest) blame(broker string, way network.Way, effect string) {
	var links []*network.Edge
	for _, key := range way.Links {
		if l := in.links[key]; l != nil {
			links = append(links, l)
		}
	}
	culprit := way.To
	if len(links) > 0 {
		culprit = links[0].Key
	}
	if in.blamed[culprit] {
		return
	}
	in.blamed[culprit] = true
	c := Cause{Cause: PathExcluded, Broker: broker}
	switch {
	case way.Barrier == routing.OutOfSight:
		c.Text = effect + ": the [[balance]] rules there do not cover the queue, or their max_hops ends before that broker."
		c.Advice = "Cover the queue's address, or raise max_hops."
	case len(links) == 0:
		c.Cause, c.Text = LinkDown, effect+": no link leads there any more."
		c.Advice = "Configure a link. If the broker is gone for good, run: weft ctl forget " + in.name(way.To)
	case way.Barrier == routing.Down:
		in.blameDown(&c, links, effect)
	default:
		l := links[0]
		fault := map[routing.Barrier]string{
			routing.Filtered: "has a filter that excludes the queue", routing.WrongWay: "leads only the other way", routing.TooFar: "has a hop limit that the path exceeds",
		}[way.Barrier]
		c.Text = fmt.Sprintf("%s: %s %s (%s).", effect, in.linkName(l), fault, l.Limits)
		c.Advice = fmt.Sprintf("Change that link on %s, or consume on the messages' side of it.", in.name(l.From))
	}
	in.add(c)
}

func (in *inquest) linkName(l *network.Edge) string {
	return fmt.Sprintf("the link from %s to %s at %s", in.name(l.From), in.name(l.To), l.Address)
}

// blameDown takes the links between two brokers. Of those to a cell, any one may have heard why it has no leader.
func (in *inquest) blameDown(c *Cause, links []*network.Edge, effect string) {
	l := links[max(0, slices.IndexFunc(links, func(l *network.Edge) bool {
		_, reason := in.trouble(l)
		return strings.Contains(reason, cell.NoMajority)
	}))]
	since, reason := in.trouble(l)
	state := "is down"
	if c.Since = since; !since.IsZero() {
		state = "has been down for " + lasting(in.now.Sub(since))
	}
	c.Cause, c.Text = LinkDown, fmt.Sprintf("%s: %s %s (%s).", effect, in.linkName(l), state, reason)
	c.Advice = "Messages move again by themselves once that link, or another path, is up."
	if strings.Contains(reason, cell.NoMajority) {
		c.Cause, c.Advice = NoMajority, majorityAdvice
		return
	}
	for _, end := range [...]string{l.From, l.To} {
		if b := in.brokers[end]; b != nil && b.Cell && !b.Reachable {
			c.Advice += fmt.Sprintf(" %s is a cell, which has links only while a majority of its nodes is up.", b.Name)
		}
	}
}

func (in *inquest) lanes(broker string, r *partReport) {
	for _, l := range r.Reach.Lanes {
		target := in.name(l.To)
		if l.Refusal != "" {
			in.add(Cause{
				Cause: LinkRefuses, Broker: broker, Since: l.Since, Text: fmt.Sprintf("Messages from %s to %s are refused: %s.", broker, target, l.Refusal),
				Advice: "Check the permissions of the users that the links on the way log in as.",
			})
		}
		if l.InDoubt == 0 {
			continue
		}
		advice := "They wait until it returns, or until: weft ctl forget " + target
		if timeout := r.Reach.InDoubtTimeout; timeout >= 0 {
			advice = fmt.Sprintf("They wait for it. After %v they may go to another consumer, flagged as redelivered, and may then arrive twice.", timeout)
		}
		in.add(Cause{
			Cause: InDoubt, Broker: broker, Since: l.Since, Advice: advice,
			Text: fmt.Sprintf("%s in doubt: %s sent them to %s, which has not answered for %s, and may or may not have them.",
				messages(l.InDoubt, "is", "are"), broker, target, lasting(in.now.Sub(l.Since))),
		})
	}
}
