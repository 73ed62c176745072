//go:build interop && linux

package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// The clone has the last commit, and so fails on a file that was never added.
func TestTheDemoRunsWhenInstalledFromAGitURL(t *testing.T) {
	t.Parallel()
	source, err := filepath.Abs(repository)
	must(t, err)
	clone, bin := t.TempDir(), t.TempDir()
	run(t, "git", "clone", "--quiet", "--depth", "1", "file://"+source, clone)
	install := exec.Command("go", "install", "-trimpath", "./cmd/weft") // With that flag the build cache serves any directory.
	install.Dir, install.Env = clone, append(os.Environ(), "GOBIN="+bin)
	output(t, install)
	must(t, os.RemoveAll(clone))
	runDemo(t, filepath.Join(bin, "weft"))
}
