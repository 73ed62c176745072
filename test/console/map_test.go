//go:build interop

package console_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

// demo is a running `weft demo --watch`.
type demo struct {
	t     *testing.T
	cmd   *exec.Cmd
	keys  io.Writer
	lines *bufio.Scanner
	said  string
}

func startDemo(t *testing.T, tempDir string) *demo {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), harness.Binary(t), "demo", "--watch")
	cmd.Env = append(os.Environ(), "TMPDIR="+tempDir)
	keys, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	return &demo{t: t, cmd: cmd, keys: keys, lines: bufio.NewScanner(out)}
}

// await returns the pattern's group in the next line that has it.
func (d *demo) await(pattern string) string {
	d.t.Helper()
	for wanted := regexp.MustCompile(pattern); d.lines.Scan(); {
		d.said += d.lines.Text() + "\n"
		if match := wanted.FindStringSubmatch(d.lines.Text()); match != nil {
			return match[1]
		}
	}
	d.t.Fatalf("the demo ended without %s:\n%s", pattern, d.said)
	return ""
}

func (d *demo) pressEnter() {
	_, err := io.WriteString(d.keys, "\n")
	must(d.t, err)
}

func TestTheMapOfTheDemoShowsAKilledHubWithinFiveSeconds(t *testing.T) {
	t.Parallel()
	temp := t.TempDir()
	d := startDemo(t, temp)
	b := visitAsGuest(t, d.await(`http://(\S+)/#/map`))
	b.do("followOrders", nil)

	d.pressEnter()
	hub := d.await(`kill -9 (hub\d)`)
	killed := time.Now()
	b.do("seeHubDown", with{"hub": hub})
	if took := time.Since(killed); took > 5*time.Second {
		t.Errorf("the map changed after %v", took)
	}
	b.do("seeOrdersGoRound", with{"hub": hub})
	d.pressEnter()
	b.do("see", with{"text": "5 brokers and 7 links, as spoke1 sees them"})

	must(t, d.cmd.Process.Signal(os.Interrupt))
	must(t, d.cmd.Wait())
	if left, _ := os.ReadDir(temp); len(left) != 0 {
		t.Errorf("the demo left %v", left)
	}
}

func TestABusyMapAndAFormAreUsedByKeyboardAlone(t *testing.T) {
	t.Parallel()
	hub := harness.Serve(t, harness.Options{Name: "hub"})
	var spoke *harness.Weft
	for i := range 16 {
		spoke = harness.Serve(t, harness.Options{Name: fmt.Sprint("spoke", i), Config: harness.LinkTo(hub)})
	}
	declareMany(t, spoke, "far", 20)
	b := visitAsGuest(t, hub.HTTP)
	b.do("layOutManyShapes", nil)
	b.do("findABrokerByKeyboard", nil)
	b.do("findAndAddQueuesByKeyboard", nil)
	requireIn(t, hub, "queues", `"name":"typed"`)
}
