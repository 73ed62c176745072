package examples

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func broker(t *testing.T) *harness.Weft {
	return harness.Shared(t, harness.Options{Listen: []string{"openwire", "stomp", "mqtt", "kafka", "xmpp", "rocketmq", "rocketmq_names"}})
}

// expectLine runs a program, which must print just that line.
func expectLine(t *testing.T, want, program string, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	defer cancel()
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "HOME="+t.TempDir()), &complaints // RocketMQ's client keeps files there.
	if out, err := cmd.Output(); err != nil || string(out) != want+"\n" {
		t.Errorf("%s printed %q, want %q: %v\n%s", program, out, want, err, &complaints)
	}
}

func TestTheGoExamples(t *testing.T) {
	t.Parallel()
	w, dir := broker(t), t.TempDir()
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir, "./...").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	examples := map[string]struct{ address, want string }{
		"amqp091":  {w.AMQP, "hello over AMQP 0-9-1"},
		"amqp10":   {w.AMQP, "hello over AMQP 1.0"},
		"mqtt":     {w.Address("mqtt"), "hello over MQTT"},
		"kafka":    {w.Address("kafka"), "hello over Kafka"},
		"xmpp":     {w.Address("xmpp"), "hello over XMPP"},
		"rocketmq": {w.Address("rocketmq_names"), "hello over RocketMQ"},
		"embedded": {"", "hello from inside"},
	}
	if programs, err := os.ReadDir(dir); len(programs) != len(examples)+1 { // kafka-move has a test of its own.
		t.Errorf("%d examples are tested, of %v: %v", len(examples), programs, err)
	}
	for name, example := range examples {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectLine(t, example.want, filepath.Join(dir, name), "-address", example.address)
		})
	}
}
