package federation_test

import (
	"os"
	"testing"
)

// A restored site numbers new messages as it numbered others before. Each of these is also flagged as redelivered.
func TestWhatARestoredSourceOrANewQueueSendsIsNotTakenForARepeat(t *testing.T) {
	up, down := pair(t)
	cable := newCable(t, up.amqp)
	for _, name := range []string{"pulled", "pushed"} {
		up.bind("x", name, "k")
		down.queue(name, nil)
	}
	down.follow(up, object{"uri": up.uriAt(cable.Address())})
	down.shovel("pull", object{"src-uri": up.uriAt(cable.Address()), "src-queue": "pulled", "dest-uri": "amqp:///" + down.vhost, "dest-queue": "pulled"})
	up.shovel("push", object{"src-uri": "amqp:///" + up.vhost, "src-queue": "pushed", "dest-uri": down.uri(), "dest-queue": "pushed"})
	consumers := []consumer{down.consume("inbox", 0), down.consume("pulled", 0), down.consume("pushed", 0)}
	expect := func(body string) {
		t.Helper()
		for _, c := range consumers {
			c.expect(body)
		}
		up.await("the upstream to hold nothing", up.holdsNothing)
	}
	sendFlagged := func(body string) {
		t.Helper()
		up.send("x", "k", body)
		for _, queue := range append(up.names("queues", "federation: "), "pulled") {
			c := up.consume(queue, 1)
			c.expect(body)
			up.must(c.ch.Close())
		}
		cable.mend()
	}
	up.send("x", "k", "before the copy")
	expect("before the copy")

	up.Kill()
	backup := t.TempDir()
	up.must(os.CopyFS(backup, os.DirFS(up.DataDir)))
	up.restart()
	up.send("x", "k", "after the copy")
	expect("after the copy")

	cable.unplug()
	up.Kill()
	up.must(os.RemoveAll(up.DataDir))
	up.must(os.Rename(backup, up.DataDir))
	up.restart()
	sendFlagged("after the restore")
	expect("after the restore")

	cable.unplug()
	up.deleteQueue("pulled")
	up.bind("x", "pulled", "k")
	sendFlagged("in a new queue")
	expect("in a new queue")
}
