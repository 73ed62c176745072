package backup_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

func wantPrivate(t *testing.T, root string) {
	t.Helper()
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("%s has %v: %v", dir, left, err)
	}
}

func TestBackupUnderLoadHasAllThatWasConfirmed(t *testing.T) {
	t.Parallel()
	broker, file := harness.Serve(t, harness.Options{}), filepath.Join(t.TempDir(), "backup.tar")
	succeed(t, "ctl", "--url", broker.HTTP, "add_user", "clerk", "a password")
	succeed(t, "ctl", "--url", broker.HTTP, "set_user_tags", "clerk", "monitoring")
	l := startLoad(t, broker.URL(), 2000)
	confirmed := l.confirmed.Load()
	succeed(t, "backup", "--url", broker.HTTP, file)
	l.await(t, l.confirmed.Load()+window+1)
	l.stop()

	refuse(t, "--overwrite", "backup", "--url", broker.HTTP, file)
	refuse(t, `"clerk"`, "backup", "--url", "http://clerk:a%20password@"+broker.HTTP, "--overwrite", file)
	refuse(t, "not empty", "restore", file, "--data", broker.DataDir)
	refuse(t, filepath.Join(broker.DataDir, "lock"), "data", "verify", broker.DataDir)
	refuse(t, "leave out --data", "backup", "--data", broker.DataDir, "-")

	restored := unstarted(t)
	succeed(t, "restore", file, "--data", restored.DataDir)
	wantPrivate(t, file)
	wantPrivate(t, restored.DataDir)
	succeed(t, "data", "verify", restored.DataDir)
	must(t, restored.Start())
	wantPrefix(t, restored.URL(), confirmed)
	if users := succeed(t, "ctl", "--url", restored.HTTP, "list_users").stdout; !strings.Contains(users, "clerk") {
		t.Errorf("the restored broker's users are %q", users)
	}
}

func TestKilledBrokerIsCopiedThroughAPipe(t *testing.T) {
	t.Parallel()
	broker := harness.Serve(t, harness.Options{})
	l := startLoad(t, broker.URL(), 1000)
	broker.Kill()
	l.stop()
	succeed(t, "data", "verify", "--data", broker.DataDir)
	stream := succeed(t, "backup", "--data", broker.DataDir, "-").stdout

	restored := unstarted(t)
	if o := run(t, strings.NewReader(stream[:len(stream)/2]), "restore", "-", "--data", restored.DataDir); o.status != 1 || !strings.Contains(o.stderr, "cut short") {
		t.Errorf("restoring half a backup: %+v", o)
	}
	if o := run(t, strings.NewReader(stream), "restore", "-", "--data", restored.DataDir); o.status != 0 {
		t.Fatal(o.stderr)
	}
	must(t, restored.Start())
	wantPrefix(t, restored.URL(), l.confirmed.Load())
}

func TestDamageIsNamedAndNeverBackedUp(t *testing.T) {
	t.Parallel()
	broker, out := harness.Serve(t, harness.Options{}), t.TempDir()
	startLoad(t, broker.URL(), 1000).stop()
	must(t, broker.Stop())
	segment := filepath.Join(broker.DataDir, "journal", "0000000001.log")
	data, err := os.ReadFile(segment)
	must(t, err)
	for _, n := range []int64{900, 950} { // Far enough in for the answer to have begun.
		data[bytes.Index(data, bodyOf(n))] ^= 1
	}
	must(t, os.WriteFile(segment, data, 0o600))

	named := segment + " is damaged at offset "
	if listed := refuse(t, "in 2 places", "data", "verify", broker.DataDir).stdout; strings.Count(listed, named) != 2 {
		t.Errorf("verify listed %q", listed)
	}
	refuse(t, named, "backup", "--data", broker.DataDir, filepath.Join(out, "stopped.tar"))
	must(t, broker.Start())
	refuse(t, named, "backup", "--url", broker.HTTP, filepath.Join(out, "running.tar"))
	wantEmpty(t, out)
}

func TestBackupThatDoesNotFinishLeavesNoFile(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/stalls") {
			close(asked)
			<-r.Context().Done()
		}
		_, _ = fmt.Fprint(w, "<html>Some other server</html>")
	}))
	defer server.Close()
	out := t.TempDir()
	file := filepath.Join(out, "backup.tar")
	refuse(t, "not a sound copy", "backup", "--url", server.URL, file)

	cmd := exec.CommandContext(t.Context(), harness.Binary(t), "backup", "--url", server.URL+"/stalls", file)
	must(t, cmd.Start())
	<-asked
	must(t, cmd.Process.Signal(os.Interrupt))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("after Ctrl-C: %v", err)
	}
	wantEmpty(t, out)
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := filepath.Join(dir, "backup.tar")
	refuse(t, "name one FILE", "backup", "--data", dir)
	refuse(t, "--data is empty", "restore", file, "--data=")
	refuse(t, "neither --url", "backup", "--data", dir, "--url", "http://broker.invalid", file)
	refuse(t, "not a Weft data directory", "backup", "--data", dir, file)
	refuse(t, "not a plain file", "backup", "--data", dir, "--overwrite", dir)
	refuse(t, "with --data", "restore", file)
	refuse(t, "no such file", "restore", file, "--data", filepath.Join(dir, "data"))
	refuse(t, "not a Weft data directory", "data", "verify", filepath.Join(dir, "absent"))
	wantEmpty(t, dir)
}
