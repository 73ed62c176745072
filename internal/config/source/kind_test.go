package source_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/source"
)

func TestAFileOfABrokerThatIsNotReadIsRefusedAsSuch(t *testing.T) {
	for _, tc := range []struct{ file, text, want string }{
		{"mosquitto.conf", "# Local.\r\nlistener 1883\r\nallow_anonymous true\r\n", "Mosquitto's configuration"},
		{"server.properties", "broker.id=0\nlisteners=PLAINTEXT://:9092\nlog.dirs=/var/lib/kafka\n", "Kafka's configuration"},
		{"broker.conf", "brokerClusterName = DefaultCluster\nbrokerName = broker-a\n", "RocketMQ's configuration"},
		{"weft.toml", "[mqtt]\nallow_anonymous true\n", "weft.toml:2: not valid TOML"},
		{"rabbitmq.conf", "listeners.tcp.1 = 5672\nbroker.id = 1\n", "rabbitmq.conf:2: broker.id"},
	} {
		path := filepath.Join(t.TempDir(), tc.file)
		if err := os.WriteFile(path, []byte(tc.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if refusals := source.Read(path, config.Default(), source.Options{}).Refusals(); len(refusals) != 1 || !strings.Contains(refusals[0].String(), tc.want) {
			t.Errorf("%s: got %v, want only %q", tc.file, refusals, tc.want)
		}
	}
}
