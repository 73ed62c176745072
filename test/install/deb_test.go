//go:build interop && linux

package install

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/testcert"
	"github.com/weftmq/weft/test/harness"
)

const (
	debName  = "weft_1.2.3~rc.1_" + runtime.GOARCH + ".deb"
	unitFile = "/usr/lib/systemd/system/weft.service"
	tomlFile = "/etc/weft/weft.toml"
)

// system is a root directory with a database of packages.
type system struct {
	t    *testing.T
	root string
}

func install(t *testing.T) system {
	s := system{t, newRoot(t)}
	write(t, s.root+"/var/lib/dpkg/status", "")
	expect(t, "the installation", s.dpkg("--install", built(t, debName)), "systemctl enable --now weft")
	return s
}

// dpkg has the package's scripts use this machine's tools, on the files below DPKG_ROOT.
func (s system) dpkg(args ...string) string {
	s.t.Helper()
	return run(s.t, append([]string{"dpkg", "--root", s.root, "--log", "/dev/null", "--path-include", "*", "--force-script-chrootless", "--force-depends"}, args...)...)
}

func (s system) has(path string) bool {
	_, err := os.Lstat(s.root + path)
	return err == nil
}

// setting returns the first value of a key in the installed unit.
func (s system) setting(key string) string {
	return regexp.MustCompile(`(?m)^` + key + `=(.*)$`).FindStringSubmatch(read(s.t, s.root+unitFile))[1]
}

func (s system) commandLine(key string) []string {
	name, value, _ := strings.Cut(s.setting("Environment"), "=")
	return strings.Fields(os.Expand(s.setting(key), func(variable string) string { return map[string]string{name: value}[variable] }))
}

// service is the unit's user in this root.
func (s system) service() jail {
	entry := regexp.MustCompile(`(?m)^` + s.setting("User") + `:x:(\d{1,3}:\d{1,3}):.*nologin$`).FindStringSubmatch(read(s.t, s.root+"/etc/passwd"))
	if entry == nil {
		s.t.Fatal("the unit's user is not a system user")
	}
	return jail{root: s.root, user: entry[1]}
}

// start runs the unit's command, and waits for the word that systemd would.
func (s system) start() server {
	const socket = "@weft-notify"
	notices, err := net.ListenPacket("unixgram", socket)
	must(s.t, err)
	defer func() { _ = notices.Close() }()
	service := s.service()
	service.env = []string{"NOTIFY_SOCKET=" + socket}
	broker := service.start(s.t, s.commandLine("ExecStart")...)
	must(s.t, notices.SetDeadline(time.Now().Add(harness.Patience)))
	notice := make([]byte, 100)
	n, _, err := notices.ReadFrom(notice)
	must(s.t, err)
	expect(s.t, "the notice", string(notice[:n]), "READY=1")
	return broker
}

// nextRelease returns the package under a later version.
func nextRelease(t *testing.T) string {
	dir := newRoot(t)
	run(t, "dpkg-deb", "--raw-extract", built(t, debName), dir+"/tree")
	write(t, dir+"/tree/DEBIAN/control", strings.Replace(read(t, dir+"/tree/DEBIAN/control"), "~rc.1", "", 1))
	run(t, "dpkg-deb", "-Znone", "--build", dir+"/tree", dir+"/next.deb")
	return dir + "/next.deb"
}

func TestTheDemoRunsFromThePackage(t *testing.T) {
	t.Parallel()
	runDemo(t, install(t).root+"/usr/bin/weft")
}

func TestMessagesOutlastAnUpgradeARemovalAndAPurge(t *testing.T) {
	t.Parallel()
	s := install(t)
	broker := s.start()
	s.service().send(t, "before the upgrade")

	edited := read(t, s.root+tomlFile) + "[log]\nformat = 'json'\n"
	write(t, s.root+tomlFile, edited)
	output(t, s.service().command(s.commandLine("ExecReload")...))
	must(t, broker.Process.Signal(syscall.SIGHUP))
	harness.Eventually(t, "the reload", func() bool { return strings.Contains(broker.log(), "configuration reloaded") })

	if out := s.dpkg("--refuse-downgrade", "--install", nextRelease(t)); !strings.Contains(out, "Setting up weft (1.2.3)") || strings.Contains(out, "systemctl enable") {
		t.Errorf("the upgrade said:\n%s", out)
	}
	broker.stop()
	s.dpkg("--remove", "weft")
	if s.has("/usr/bin/weft") || read(t, s.root+tomlFile) != edited {
		t.Error("a removal must take the program, and leave the edited settings")
	}

	const enabled = "/etc/systemd/system/multi-user.target.wants/weft.service"
	s.dpkg("--install", built(t, debName))
	run(t, "systemctl", "--root", s.root, "enable", "weft")
	if !s.has(enabled) {
		t.Error("the unit cannot be enabled")
	}
	expect(t, "the purge", s.dpkg("--purge", "weft"), "data is kept in /var/lib/weft")
	if s.has("/etc/weft") || s.has(enabled) {
		t.Error("the purge left the settings, or the unit enabled")
	}

	s.dpkg("--install", built(t, debName))
	s.start()
	s.service().receive(t, "before the upgrade")
}

func TestThePackagesFiles(t *testing.T) {
	t.Parallel()
	s := install(t)
	service := s.service() // Its root has no C library.
	expect(t, "the version", output(t, service.command("/usr/bin/weft", "version")), "weft v"+version+" ")
	for path, want := range map[string]string{
		"/usr/share/doc/weft/copyright":                         "== go.etcd.io/raft/v3 ==",
		"/usr/share/bash-completion/completions/weft":           "__start_weft",
		"/usr/share/zsh/vendor-completions/_weft":               "#compdef weft",
		"/usr/share/fish/vendor_completions.d/weft.fish":        "complete -c weft",
		strings.TrimPrefix(s.setting("Documentation"), "file:"): "systemctl",
	} {
		expect(t, path, read(t, s.root+path), want)
	}
	uid, gid, _ := strings.Cut(service.user, ":")
	expect(t, "the directories' modes", run(t, "stat", "--format", "%a %u:%g", s.root+"/etc/weft", s.root+"/var/lib/weft"), fmt.Sprintf("750 0:%s\n700 %s:%[1]s", gid, uid))
	sums := exec.Command("sha256sum", "--check", "SHA256SUMS")
	sums.Dir = dist
	expect(t, "the checksums", output(t, sums), debName+": OK")

	// This fails above an exposure of 2.0 in 10, and says nothing on standard error about a sound unit.
	var complaints strings.Builder
	analyze := exec.Command("systemd-analyze", "security", "--offline=true", "--threshold=20", s.root+unitFile)
	analyze.Stderr = &complaints
	if report, err := analyze.Output(); err != nil || strings.Contains(complaints.String(), "weft.service") {
		t.Errorf("systemd-analyze: %v\n%s%s", err, &complaints, report)
	}

	files := testcert.New(t)
	for _, file := range []string{files.Cert, files.Key} {
		write(t, s.root+"/etc/weft/"+filepath.Base(file), read(t, file))
	}
	write(t, s.root+tomlFile, regexp.MustCompile(`(?m)^#([a-z\[])`).ReplaceAllString(read(t, s.root+tomlFile), "$1"))
	service.env = []string{"WEFT_PASSWORD=one", "WEFT_LINK_PASSWORD=two", "WEFT_CELL_SECRET=a secret of some length"}
	expect(t, "the check with every setting in use", output(t, service.command(s.commandLine("ExecReload")...)), "spoke1.example.net")
}
