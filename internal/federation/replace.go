package federation

import (
	"cmp"
	"fmt"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/federation/params"
	"github.com/weftmq/weft/internal/federation/site"
	"github.com/weftmq/weft/internal/message"
)

// This file declares an exchange link's upstream queue. No broker changes a
// queue's arguments, so one with the wrong ones is replaced: new messages go to
// an interim queue while it is drained, deleted and declared again, and then the
// interim queue is retired in the same way. Each attempt finds out from the
// upstream how far that has come, so it may be cut short anywhere.

func interimQueue(queue string) string { return queue + " ~" }

func (x *exchangeLink) queueSpec(name string) broker.QueueSpec {
	spec := broker.QueueSpec{Name: name, Durable: true, Args: message.Table{purposeArgument: purpose, "x-queue-type": x.QueueType}}
	if x.ExpiresMillis != params.Unset {
		spec.Args["x-expires"] = x.ExpiresMillis
	}
	if x.MessageTTLMillis != params.Unset {
		spec.Args["x-message-ttl"] = x.MessageTTLMillis
	}
	return spec
}

// declareQueue also chooses the attempt's source and feed.
func (x *exchangeLink) declareQueue() error {
	x.source, x.feed = x.queue, x.queue
	interim := interimQueue(x.queue)
	if _, refusal := x.up.DeclareQueue(x.queueSpec(x.queue)); refusal != nil {
		if !site.Disagrees(refusal) || x.KeepsResources() {
			return refusal
		}
		if _, found, err := x.up.InspectQueue(x.queue); !found {
			return cmp.Or(err, refusal)
		}
		if _, err := ensureQueue(x.up, x.queueSpec(interim)); err != nil {
			return err
		}
		if gone, err := x.retire(x.queue, interim); !gone || err != nil {
			return err
		}
		if _, err := x.up.DeclareQueue(x.queueSpec(x.queue)); err != nil {
			return err
		}
	}
	if _, found, err := x.up.InspectQueue(interim); !found {
		return err
	}
	_, err := x.retire(interim, x.queue)
	return err
}

// retire deletes a queue that has been drained. Otherwise it sends new messages
// to the next queue, and has this attempt drain the old one.
func (x *exchangeLink) retire(old, next string) (gone bool, err error) {
	if x.drained == old {
		switch info, _, err := x.up.InspectQueue(old); {
		case err != nil:
			return false, err
		case info.Consumers > 0: // It may hold messages, as a dead connection does.
			return false, fmt.Errorf("queue %q is to be replaced, as its arguments have changed, but it still has another consumer", old)
		case info.Ready == 0:
			x.drained = ""
			return true, x.up.DeleteQueue(old)
		}
	}
	x.drained, x.source, x.feed = "", old, next
	for suffix := range otherSuffix {
		found, err := x.up.HasExchange(internalExchange(x.queue, suffix))
		if found { // With no wait between the two, as what is published then goes to both.
			if err = x.up.Bind(x.toQueue(suffix, next), true, false); err == nil {
				err = x.up.Bind(x.toQueue(suffix, old), false, true)
			}
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

// checkDrained ends the attempt once its source is empty, but not at once: what
// was routed there before the bindings moved may still be on its way to the disk.
func (x *exchangeLink) checkDrained() error {
	if time.Since(x.checked) >= busyPoll && x.gauge.ready.Load() == 0 && x.gauge.onTheWay.Load() == 0 {
		x.drained = x.source
		return errRestart
	}
	x.asked.Raise()
	_, found, err := x.up.InspectQueue(x.feed) // This keeps it from expiring, too.
	if !found && err == nil {
		return fmt.Errorf("queue %q was deleted upstream", x.feed)
	}
	return err
}
