package test

import (
	"io/fs"
	"path/filepath"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/test/harness"
)

const (
	mebibyte = 1 << 20
	// maxResidentBytes is what a broker may use whatever its backlog, and whatever one client does.
	maxResidentBytes = 150 * mebibyte
	// backlogMessages of a kibibyte each are well beyond that.
	backlogMessages = 300_000
	// emptyBytes allows for the segments that the store keeps ready, and its reserve.
	emptyBytes = 100 * mebibyte
)

func expectBoundedMemory(t *testing.T, w *harness.Weft) {
	t.Helper()
	peak, err := w.PeakResidentBytes()
	if err != nil || peak > maxResidentBytes {
		t.Errorf("resident memory peaked at %d MiB, limit %d (%v)", peak/mebibyte, maxResidentBytes/mebibyte, err)
	}
}

func diskBytes(dir string) (total int64) {
	// A file may vanish during the walk, and then takes no space.
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

// backlog fills or drains a queue, and checks that no message is missing or repeated.
func (c *client) backlog(mode bench.Mode, queue string, durable bool) {
	c.t.Helper()
	o := bench.Defaults()
	o.URL, o.Mode, o.Queue, o.Durable = c.url(), mode, queue, durable
	o.Count, o.BodyBytes, o.Patience = backlogMessages, 1<<10, harness.Patience
	if result, err := bench.Run(c.t.Context(), o); err != nil || result.Repeated > 0 {
		c.t.Fatalf("%s: %+v, %v", mode, result, err)
	}
}

func awaitSpaceBack(t *testing.T, w *harness.Weft) {
	t.Helper()
	harness.Eventually(t, "the disk space to come back", func() bool { return diskBytes(w.DataDir) < emptyBytes })
}

func TestBacklogLivesOnDiskAndItsSpaceComesBack(t *testing.T) {
	for name, durable := range map[string]bool{"persistent": true, "transient": false} {
		t.Run(name, func(t *testing.T) {
			w, c := serve(t, harness.Options{})
			queue := c.queue(nil)
			c.backlog(bench.Fill, queue, durable)
			expectBoundedMemory(t, w)
			if used := diskBytes(w.DataDir); used < 2*emptyBytes {
				t.Errorf("the backlog takes only %d MiB of disk", used/mebibyte)
			}
			if durable {
				c = restart(t, w)
			}
			c.backlog(bench.Drain, queue, durable)
			expectBoundedMemory(t, w)
			c.expectQueue(queue)
			awaitSpaceBack(t, w)
		})
	}
}

func TestForgottenMessagesDoNotPinTheSpaceOfAPurgedBacklog(t *testing.T) {
	w, c := serve(t, harness.Options{})
	bulk, forgotten, bodies := c.queue(nil), c.queue(nil), numbered(60)
	for _, body := range bodies {
		c.publish("", bulk, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: make([]byte, 4*mebibyte)})
		c.send(forgotten, body)
	}
	c.must(errorOf(c.QueuePurge(bulk, false)))
	awaitSpaceBack(t, w)
	restart(t, w).expectQueue(forgotten, bodies...)
}
