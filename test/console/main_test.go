//go:build interop

package console_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/test/harness"
)

// driver is the URL of the program that holds the browser.
var driver string

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "3") // Much of a test's time is the wait for a page's next reading.
	stop, err := startDriver()
	if err != nil {
		fmt.Fprintln(os.Stderr, "these tests need node, chromium, and `npm ci` in test/console/testdata:", err)
		os.Exit(1)
	}
	status := harness.Main(m)
	stop()
	os.Exit(status)
}

func startDriver() (stop func(), _ error) {
	chromium, err := exec.LookPath("chromium-headless-shell") // The same engine, without the cost of a window for each test.
	if err != nil {
		chromium, err = exec.LookPath("chromium")
	}
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("node", "testdata/driver.js", chromium)
	cmd.Stderr = os.Stderr
	lifeline, err := cmd.StdinPipe() // It closes the browser when this ends, however the tests do.
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(out).ReadString('\n')
	driver = strings.TrimSpace(line)
	return func() { _, _ = lifeline.Close(), cmd.Wait() }, err
}

// with is a step's arguments.
type with map[string]string

// tab is a page in a browser profile of its own.
type tab struct {
	t  testing.TB
	id int64
}

var tabs atomic.Int64

// visit opens the console at a broker's HTTP address.
func visit(t testing.TB, address string) tab {
	t.Helper()
	b := tab{t, tabs.Add(1)}
	b.do("open", with{"url": "http://" + address + "/"})
	t.Cleanup(func() { b.do("close", nil) })
	return b
}

func visitAsGuest(t testing.TB, address string) tab {
	t.Helper()
	b := visit(t, address)
	b.do("logIn", with{"user": "guest", "password": "guest"})
	return b
}

// do plays a step. It also fails if the page has thrown, broken its content policy, or asked another host for anything.
func (b tab) do(step string, arguments with) {
	b.t.Helper()
	body, _ := json.Marshal(map[string]any{"tab": b.id, "step": step, "arguments": arguments})
	response, err := http.Post(driver, "application/json", bytes.NewReader(body))
	must(b.t, err)
	defer func() { _ = response.Body.Close() }()
	if text, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		b.t.Fatalf("%s: %s", step, text)
	}
}

var must = testkit.Must

func TestTheScriptsAreWellTyped(t *testing.T) {
	t.Parallel()
	if out, err := exec.CommandContext(t.Context(), "npm", "--prefix", "testdata", "run", "--silent", "check").CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
}
