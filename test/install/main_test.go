//go:build interop && linux

package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/test/harness"
)

const (
	repository = "../.."
	version    = "1.2.3-rc.1"
)

var dist string // Where packaging/build leaves its files.

func TestMain(m *testing.M) {
	var err error
	if dist, err = os.MkdirTemp("", "weft-dist-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := harness.MainInNamespace(m, "link set lo up",
		"link add pods address "+harness.BridgeAddress+" type bridge", "address add 192.0.2.254/24 dev pods", "link set pods up")
	_ = os.RemoveAll(dist)
	os.Exit(status)
}

var build = sync.OnceValues(func() ([]byte, error) {
	cmd := exec.Command(repository+"/packaging/build", "--out", dist, "linux/"+runtime.GOARCH)
	cmd.Env = append(os.Environ(), "VERSION="+version)
	return cmd.CombinedOutput()
})

// built returns the path of a file that packaging/build has made.
func built(t *testing.T, name string) string {
	t.Helper()
	if out, err := build(); err != nil {
		t.Fatalf("packaging/build: %v\n%s", err, out)
	}
	return filepath.Join(dist, name)
}

var must = testkit.Must

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

// output runs a command that must succeed, and returns all that it printed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func run(t *testing.T, argv ...string) string {
	t.Helper()
	return output(t, exec.Command(argv[0], argv[1:]...))
}

func expect(t *testing.T, what, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%s lacks %q:\n%s", what, want, text)
	}
}

// newRoot returns an empty directory that any user can enter.
func newRoot(t *testing.T) string {
	root := t.TempDir()
	must(t, os.Chmod(root, 0o755))
	return root
}

// jail is how a service or a container runs its commands.
type jail struct {
	root    string
	user    string // UID:GID.
	env     []string
	network harness.Namespace
}

func (j jail) command(argv ...string) *exec.Cmd {
	argv = append(append(j.network.Enter(), "chroot", "--userspec="+j.user, "--groups=", j.root), argv...)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append([]string{"PATH=/usr/bin:/usr/sbin"}, j.env...)
	return cmd
}

// server is a broker that a test has started, and that ends with it.
type server struct {
	*exec.Cmd
	t       *testing.T
	logFile string
}

func (j jail) start(t *testing.T, argv ...string) server {
	s := server{j.command(argv...), t, filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(s.logFile)
	must(t, err)
	s.Stdout, s.Stderr = log, log
	must(t, s.Start())
	must(t, log.Close())
	t.Cleanup(func() {
		_ = s.Process.Kill() // It may have stopped.
		_ = s.Wait()
		if t.Failed() {
			t.Logf("%s:\n%s", s.Cmd, s.log())
		}
	})
	return s
}

func (s server) log() string { return read(s.t, s.logFile) }

func (s server) stop() {
	s.t.Helper()
	must(s.t, s.Process.Signal(syscall.SIGTERM))
	must(s.t, s.Wait())
}

func (j jail) send(t *testing.T, line string, flags ...string) {
	t.Helper()
	cmd := j.command(append([]string{"/usr/bin/weft", "send", "kept"}, flags...)...)
	cmd.Stdin = strings.NewReader(line)
	output(t, cmd)
}

func (j jail) receive(t *testing.T, want string, flags ...string) {
	t.Helper()
	argv := append([]string{"/usr/bin/weft", "receive", "kept", "--count", "1", "--idle", harness.Patience.String()}, flags...)
	expect(t, "the queue", output(t, j.command(argv...)), want)
}

// runDemo runs it far from the checkout, with nothing from this process's environment.
func runDemo(t *testing.T, binary string) {
	cmd := exec.Command(binary, "demo")
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"TMPDIR=" + cmd.Dir}
	expect(t, "the demo's report", output(t, cmd), "30,000")
}
