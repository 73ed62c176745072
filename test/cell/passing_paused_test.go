//go:build unix

package cell_test

import (
	"context"
	"errors"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

// A transient message needs no commit, so nothing but the fence keeps it from being confirmed and delivered.
func TestAPausedLeaderWakesToSayNothingButGoodbye(t *testing.T) {
	t.Parallel()
	c := servePorts(t)
	var paused, other *harness.Node
	var passed visit
	var ch *amqp.Channel
	var deliveries <-chan amqp.Delivery
	c.insist(t, func(ctx context.Context, leader, follower *harness.Node) (err error) {
		if passed, _, err = speakers[0].visit(ctx, follower.AMQP, nil); err != nil {
			return err
		}
		socket, err := dialUntil(ctx, leader.AMQP)
		if err != nil {
			return err
		}
		conn, err := openAMQP(socket)
		if err != nil {
			return err
		}
		if ch, err = conn.Channel(); err != nil {
			return err
		}
		_, declared := ch.QueueDeclare("fleeting", false, false, true, false, nil)
		deliveries, err = ch.Consume("fleeting", "", true, false, false, false, nil)
		if status, _ := leader.Status(); status.Leader != leader.Name {
			return errors.New("the leader changed")
		}
		paused, other = leader, follower
		return errors.Join(declared, err, ch.Confirm(false))
	})
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	if err := paused.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "another leader", func() bool {
		status, err := other.Status()
		return err == nil && status.Leader != paused.Name
	})
	confirmation, err := ch.PublishWithDeferredConfirm("", "fleeting", false, false, amqp.Publishing{Body: []byte("late")})
	if err != nil {
		t.Fatal(err)
	}
	if err := mentions(passed.ended(), "EOF"); err != nil {
		t.Errorf("the follower's client, while the leader is paused: %v", err)
	}
	if err := paused.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	if d, delivered := <-deliveries; delivered {
		t.Errorf("the old leader delivered %q", d.Body)
	}
	if confirmation.Wait() {
		t.Error("the old leader confirmed")
	}
	if err := mentions(<-closed, "320", "no longer leads"); err != nil {
		t.Error(err)
	}
}
