package cli

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/node"
)

func TestReloadingAFileWithNoSettingsChangesNothing(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, logger := t.TempDir(), slog.New(slog.DiscardHandler)
	flags := serveFlags{settingsFlags: settingsFlags{file: filepath.Join(dir, "weft.toml"), data: filepath.Join(dir, "data")}}
	const ann = `[[user]]
name = "ann"
password = "pw"
permissions."/" = { configure = ".*", write = ".*", read = ".*" }`
	must(os.WriteFile(flags.file, []byte(ann), 0o600))
	report, err := flags.load()
	must(err)
	report.Config.Listen = config.Listen{AMQP: "127.0.0.1:0"}
	broker, err := node.Start(report.Config, logger)
	must(err)
	defer func() { must(broker.Close()) }()

	for _, text := range []string{"", " \r\n", "\ufeff", "# The hub's settings.\n"} {
		must(os.WriteFile(flags.file, []byte(text), 0o600))
		if err := reload(broker, flags, logger, new(slog.LevelVar)); err == nil || !strings.Contains(err.Error(), "has no settings") {
			t.Errorf("reloading %q gave %v", text, err)
		}
	}
	conn, err := amqp.Dial("amqp://ann:pw@" + broker.Addresses().AMQP)
	must(err)
	must(conn.Close())
}
