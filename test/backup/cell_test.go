package backup_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

func TestCellIsBackedUpThroughAFollowerAndOutlivesItsMajority(t *testing.T) {
	t.Parallel()
	cell, out := harness.ServeCell(t, 3, harness.Options{}), t.TempDir()
	running, stopped := filepath.Join(out, "running.tar"), filepath.Join(out, "stopped.tar")
	follower := cell.Others(cell.Leader())[0]
	l := startLoad(t, follower.URL(), 1000)
	confirmed := l.confirmed.Load()
	harness.Eventually(t, "a backup between elections", func() bool {
		return run(t, nil, "backup", "--url", follower.HTTP, running).status == 0
	})
	l.await(t, l.confirmed.Load()+window+1)

	// A follower may lack the latest confirmed messages, so wait until it has these.
	confirmedLater := l.confirmed.Load()
	status := cell.Await("a leader", func(harness.CellStatus) bool { return true })
	cell.Await("the follower to have what is confirmed", func(s harness.CellStatus) bool {
		return s.Of(follower.Name).LastIndex >= status.Of(status.Leader).LastIndex
	})
	for _, n := range cell.Nodes {
		n.Kill()
	}
	l.stop()

	single := unstarted(t)
	succeed(t, "restore", running, "--data", single.DataDir)
	must(t, single.Start())
	wantPrefix(t, single.URL(), confirmed)
	single.Kill()

	refuse(t, "share one identity", "data", "reset-identity", follower.DataDir)
	succeed(t, "data", "verify", follower.DataDir)
	must(t, os.WriteFile(filepath.Join(follower.DataDir, "node"), []byte("{}"), 0o600))
	refuse(t, "damaged in 1 place; if the other nodes are sound", "data", "verify", follower.DataDir)
	succeed(t, "backup", "--data", follower.DataDir, stopped)
	for _, n := range cell.Nodes {
		must(t, n.Wipe())
	}
	founder := cell.Nodes[2] // Not the first by name, which would found an empty cell.
	succeed(t, "restore", stopped, "--data", founder.DataDir)
	cell.Start(cell.Nodes...)
	cell.AwaitVoters()
	founder.Kill()
	wantPrefix(t, cell.Leader().URL(), confirmedLater)
}
