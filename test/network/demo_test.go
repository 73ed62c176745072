//go:build unix

package network_test

import (
	"bufio"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

// playDemo runs `weft demo`, interrupting it at the first line that holds
// interruptAt if that is set, and requires that it leaves nothing behind.
func playDemo(t *testing.T, interruptAt string) (output string, exitCode int) {
	t.Helper()
	temp := t.TempDir()
	cmd := exec.CommandContext(t.Context(), harness.Binary(t), "demo")
	cmd.Dir, cmd.Env = temp, append(os.Environ(), "TMPDIR="+temp)
	pipe, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		output += lines.Text() + "\n"
		if interruptAt != "" && strings.Contains(lines.Text(), interruptAt) {
			must(t, cmd.Process.Signal(os.Interrupt))
		}
	}
	_ = cmd.Wait() // The caller judges the exit code.

	pids := regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(output, -1)
	if len(pids) < 5 {
		t.Errorf("the demo names %d processes:\n%s", len(pids), output)
	}
	for _, match := range pids {
		if pid, _ := strconv.Atoi(match[1]); syscall.Kill(pid, 0) == nil {
			t.Errorf("process %d outlived the demo", pid)
		}
	}
	if left, _ := os.ReadDir(temp); len(left) != 0 {
		t.Errorf("the demo left %v", left)
	}
	return output, cmd.ProcessState.ExitCode()
}

func TestTheDemoLosesNothing(t *testing.T) {
	t.Parallel()
	output, exitCode := playDemo(t, "")
	words := strings.Join(strings.Fields(output), " ")
	for _, want := range []string{"kill -9 hub", "has taken over", "has restarted", "sent 30,000", "received 30,000 lost 0 repeated 0"} {
		if exitCode != 0 || !strings.Contains(words, want) {
			t.Fatalf("the demo exited with %d, and should say %q:\n%s", exitCode, want, output)
		}
	}
}

func TestAnInterruptedDemoCleansUp(t *testing.T) {
	t.Parallel()
	if output, exitCode := playDemo(t, "is sending"); exitCode != 1 || !strings.Contains(output, "interrupted") {
		t.Errorf("the demo exited with %d:\n%s", exitCode, output)
	}
}
