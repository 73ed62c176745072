//go:build unix

package federation_test

import (
	"slices"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/federation"
)

func TestANoAckShovelLeavesTheBacklogAtItsSourceWhileItsDestinationHangs(t *testing.T) {
	const step, most = 10, 300 // Messages of 512 KiB.
	from, to := pair(t)
	from.queue("old", nil)
	from.shovel("s", object{"src-uri": from.uri(), "src-queue": "old", "dest-uri": to.uri() + "?heartbeat=60", "dest-queue": "new", "ack-mode": "no-ack"})
	from.awaitShovel(federation.Running)
	to.must(to.Signal(syscall.SIGSTOP))
	sent := 0
	from.await("messages to stay at the source", func() bool {
		if sent < most {
			from.publish("", "old", slices.Repeat([]amqp.Publishing{{Body: make([]byte, 512<<10)}}, step)...)
			sent += step
		}
		return len(get[object](from, "consumers/{v}")) == 0 && from.depth("old") > 0
	})
	to.must(to.Signal(syscall.SIGCONT))
	to.connect()
	to.await("every message", func() bool { return to.depth("new") == sent })
}
