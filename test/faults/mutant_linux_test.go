//go:build interop

package faults

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

// The mutant's leader applies a record, and so completes its commits, as soon as
// its own disk has it. Only a leader sends itself a MsgAppResp.
const (
	mutatedFile = "../../internal/cell/disk.go"
	soundText   = "l.done.put(m)\n"
	mutantText  = `if m.GetType() == pb.MsgAppResp {
		l.toApply.put(&pb.Message{Entries: []*pb.Entry{{Index: new(m.GetIndex())}}})
	}
	` + soundText
)

func buildMutant(t *testing.T) string {
	path, err := filepath.Abs(mutatedFile)
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(path)
	if n := strings.Count(string(source), soundText); err != nil || n != 1 {
		t.Fatalf("%s has %q %d times, not once (%v); the mutant needs another place at which to confirm early", path, soundText, n, err)
	}
	dir := t.TempDir()
	mutant, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{path: mutant}})
	if err := errors.Join(err,
		os.WriteFile(mutant, []byte(strings.Replace(string(source), soundText, mutantText, 1)), 0o600),
		os.WriteFile(overlay, replacements, 0o600),
	); err != nil {
		t.Fatal(err)
	}
	binary, err := harness.Build(dir, "-overlay", overlay)
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// lostForGood wipes a node before its partition ends, which a sound cell survives
// too. A mutant could not rejoin with the records that it applied alone.
var lostForGood = kind{"partition, then wipe", func(r *run, f *fault) func() {
	mend, wipe := r.cut(f, true, true), *f
	return func() {
		r.leader = f.victims[0].Name
		restart := r.wipe(&wipe)
		r.await(func() error { // Or the dead leader's sockets would yet deliver its records.
			status, err := r.status()
			if err == nil && status.Leader == f.victims[0].Name {
				err = errors.New("the others have no new leader")
			}
			return err
		})
		mend()
		restart()
	}
}}

func TestABrokerThatConfirmsEarlyIsCaught(t *testing.T) {
	t.Parallel()
	var rounds [][]*fault
	for i := range 2 { // On a busy machine an election can come before a cut.
		rounds = append(rounds, []*fault{{kind: lostForGood, number: 1 + i, atLeader: true, random: rand.New(rand.NewPCG(*seed, uint64(i)))}})
	}
	counts := map[Kind]int{}
	for _, v := range Check(record(t, buildMutant(t), 3, rounds)) {
		counts[v.Kind]++
	}
	t.Logf("the checker found: %v", counts)
	for _, kind := range []Kind{Lost, MinorityConfirmed} {
		if counts[kind] == 0 {
			t.Errorf("no message was reported as %s", kind)
		}
	}
}
