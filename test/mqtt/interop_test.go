//go:build interop

package mqtt_test

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

// Only the port is changed. A comment on the page says what its command prints.
func TestInteropMosquittoClientsAsTheDocsTypeThem(t *testing.T) {
	page, err := os.ReadFile("../../docs/mqtt.md")
	must(t, err)
	_, port, _ := net.SplitHostPort(harness.Serve(t, options("", "")).Address("mqtt"))
	commands := regexp.MustCompile(`(?m)^(mosquitto_[ps]ub)( .*?)(?: +# (.*))?$`).FindAllStringSubmatch(string(page), -1)
	if len(commands) < 5 {
		t.Fatalf("the page has %d commands", len(commands))
	}
	for _, command := range commands {
		out, err := exec.CommandContext(patiently(t), "sh", "-c", "exec "+command[1]+" -p "+port+command[2]).CombinedOutput()
		if got := strings.TrimSpace(string(out)); err != nil || got != command[3] {
			t.Fatalf("%s: printed %q, %v", command[0], got, err)
		}
	}
}
