//go:build interop

package test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

// onSmallDisk gives the broker a mount namespace of its own, with a tmpfs as its data directory.
var onSmallDisk = []string{
	"unshare", "--user", "--map-root-user", "--mount",
	"sh", "-c", `mkdir data && mount -t tmpfs -o size=192m tmpfs data && exec "$@"`, "sh",
}

// smallDisk returns the path by which this process reaches that tmpfs.
func smallDisk(t *testing.T, w *harness.Weft) string {
	t.Helper()
	const tmpfsMagic = 0x01021994
	dir := filepath.Join(fmt.Sprintf("/proc/%d/root", w.PID()), w.DataDir)
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil || disk.Type != tmpfsMagic || int64(disk.Blocks)*disk.Bsize != 192*mebibyte {
		t.Fatalf("%s is not the small tmpfs: %+v, %v", dir, disk, err)
	}
	return dir
}

// fillDisk takes every free byte, and returns a function that gives them back.
func fillDisk(c *client, dir string) (free func()) {
	c.t.Helper()
	filler, err := os.Create(filepath.Join(dir, "filler"))
	c.must(err)
	for chunk := make([]byte, mebibyte); err == nil; {
		_, err = filler.Write(chunk)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		c.t.Fatal(err)
	}
	c.must(filler.Close())
	return func() { c.must(os.Remove(filler.Name())) }
}

// reopenCopy kills the broker, whose tmpfs dies with it, and starts another on a copy of what it held.
func reopenCopy(c *client, w *harness.Weft, dir string) *client {
	c.t.Helper()
	root, err := os.OpenRoot(dir) // Keeps the file system alive.
	c.must(err)
	defer func() { _ = root.Close() }()
	w.Kill()
	copied, err := harness.NewWeft(harness.Binary(c.t), c.t.TempDir(), harness.Options{})
	c.must(err)
	c.must(os.CopyFS(copied.DataDir, root.FS()))
	c.t.Cleanup(copied.Kill)
	return restart(c.t, copied)
}

func TestFullDiskConfirmsOnlyWhatItHoldsAndTheBrokerCarriesOn(t *testing.T) {
	t.Parallel()
	const count = 1000 // Far more than the space that the store has set aside.
	w, c := serve(t, harness.Options{Wrap: onSmallDisk})
	dir, queue, earlier := smallDisk(t, w), c.queue(nil), c.queue(nil)
	c.send(earlier, numbered(100)...)
	free := fillDisk(c, dir)

	f := c.flood(queue, count, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: make([]byte, 64<<10)})
	f.expectBlocked(t, "disk")
	c.newConnection().expectQueue(earlier, numbered(100)...)
	if len(f.confirms) == count {
		t.Error("a full disk answered every publish")
	}

	free()
	f.expectUnblocked(t)
	confirmed := 0
	for range count {
		if next(t, f.confirms).Ack {
			confirmed++
		}
	}
	c.send(earlier, "afterwards")
	t.Logf("%d of %d were confirmed, and the rest refused", confirmed, count)

	c = reopenCopy(c, w, dir)
	c.expectQueue(earlier, "afterwards")
	if stored := c.inspect(queue).Messages; stored != confirmed {
		t.Errorf("%d messages were confirmed and %d are stored", confirmed, stored)
	}
}

func TestBacklogThatFillsTheDiskFlowsOnAsItIsConsumed(t *testing.T) {
	t.Parallel()
	const count = 5000 // More than the disk holds.
	for name, mode := range map[string]uint8{"persistent": amqp.Persistent, "transient": amqp.Transient} {
		t.Run(name, func(t *testing.T) {
			_, c := serve(t, harness.Options{Wrap: onSmallDisk, Config: "[limits]\nmemory = \"32MiB\""})
			queue := c.queue(nil)
			f := c.flood(queue, count, amqp.Publishing{DeliveryMode: mode, Body: make([]byte, 64<<10)})
			f.expectBlocked(t, "low on")

			deliveries := c.consume(queue, 50, nil)
			for answered, owed := 0, 0; answered < count || owed > 0; {
				select {
				case confirm := <-f.confirms:
					if answered++; confirm.Ack {
						owed++
					}
				case d := <-deliveries:
					c.must(d.Ack(false))
					owed--
				case <-time.After(harness.Patience):
					t.Fatalf("stuck with %d publishes answered and %d deliveries owed", answered, owed)
				}
			}
		})
	}
}
