package cli

import (
	"bufio"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/node"
)

func TestSendSaysWhyItWaits(t *testing.T) {
	cfg := config.Default()
	cfg.DataDir, cfg.Listen, cfg.Limits.FreeDiskBytes = t.TempDir(), config.Listen{AMQP: "127.0.0.1:0"}, 1<<60
	broker, err := node.Start(cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	said, stderr := io.Pipe()
	defer time.AfterFunc(30*time.Second, func() { _ = said.Close() }).Stop()
	root := newRootCommand()
	root.SetArgs([]string{"send", "--url", "amqp://" + broker.Addresses().AMQP, "q"})
	root.SetIn(strings.NewReader("line\n"))
	root.SetErr(stderr)
	ended := make(chan error)
	go func() { ended <- root.ExecuteContext(t.Context()) }()

	if line, _ := bufio.NewReader(said).ReadString('\n'); !strings.Contains(line, "low on disk") {
		t.Errorf("send said %q", line)
	}
	_ = said.Close()
	if err := broker.Close(); err != nil {
		t.Error(err)
	}
	if <-ended == nil {
		t.Error("send succeeded, though its line was never confirmed")
	}
}
