//go:build interop

package xmpp

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

// TestInteropGoSendxmppAsTheDocsTypeIt changes only the port.
func TestInteropGoSendxmppAsTheDocsTypeIt(t *testing.T) {
	s := own(t, "")
	page, err := os.ReadFile("../../docs/xmpp.md")
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	var commands []*exec.Cmd
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, "go-sendxmpp ") {
			line = "exec " + line // So that it ends with its shell.
		} else if !strings.Contains(line, "| go-sendxmpp ") {
			continue
		}
		commands = append(commands, exec.CommandContext(ctx, "sh", "-c", strings.ReplaceAll(line, "127.0.0.1:5222", s.Address("xmpp"))))
	}
	same(t, "the commands on the page", len(commands), 3)
	send := func(command *exec.Cmd) {
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, out)
		}
	}
	send(commands[0])
	same(t, "the queue's message", string(take(t, s.Channel(t), "orders").Body), "hello")

	listener := commands[1]
	out, err := listener.StdoutPipe()
	must(t, err)
	must(t, listener.Start())
	defer func() {
		cancel()
		_ = listener.Wait()
	}()
	harness.Eventually(t, "the listener to read its inbox", func() bool {
		var queue struct{ Consumers int }
		s.API(t, "GET", "queues/%2F/xmpp.guest@localhost", "", &queue)
		return queue.Consumers == 1
	})
	send(commands[2])
	if line, err := bufio.NewReader(out).ReadString('\n'); !strings.HasSuffix(line, "guest@localhost: hi\n") {
		t.Fatalf("the listener printed %q, %v", line, err)
	}
}
