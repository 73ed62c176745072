//go:build interop

package test

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

// python is the system's, for which install-peers.sh installs pika and Celery.
const python = "/usr/bin/python3"

func runPython(c *client, script string) {
	ctx, cancel := context.WithTimeout(c.t.Context(), 6*harness.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, python, "-B", script)
	cmd.Dir, cmd.WaitDelay = "testdata", time.Second
	cmd.Env = append(os.Environ(), "BROKER_URL="+c.url()+"%2F", "QUEUE="+uniqueName())
	if out, err := cmd.CombinedOutput(); err != nil {
		c.t.Fatalf("%s: %v (test/install-peers.sh installs what it needs)\n%s", script, err, out)
	}
}

func TestPika(t *testing.T) {
	onEachBroker(t, func(c *client) { runPython(c, "pika_smoke.py") })
}

func TestCelery(t *testing.T) {
	onEachBroker(t, func(c *client) { runPython(c, "celery_smoke.py") })
}
