package weft_test

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/weftmq/weft"
	"github.com/weftmq/weft/internal/testkit"
)

var must = testkit.Must

func start(t *testing.T, opts weft.Options) *weft.Broker {
	t.Helper()
	broker, err := weft.Start(opts)
	must(t, err)
	t.Cleanup(func() { must(t, broker.Close()) })
	return broker
}

func channel(t *testing.T, url string) *amqp.Channel {
	t.Helper()
	conn, err := amqp.Dial(url)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	must(t, err)
	return ch
}

func configFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "weft.toml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestCloseLeavesNoFileAndNoGoroutine(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	first, second := start(t, weft.Options{}), start(t, weft.Options{})
	channel(t, first.URL()) // Left open, for Close to end.
	if entries, _ := os.ReadDir(temp); len(entries) != 2 {
		t.Errorf("two brokers have the directories %v", entries)
	}
	must(t, first.Close())
	must(t, second.Close())
	if entries, _ := os.ReadDir(temp); len(entries) != 0 {
		t.Errorf("Close left %v", entries)
	}
}

func TestADataDirKeepsMessages(t *testing.T) {
	opts := weft.Options{DataDir: t.TempDir()}
	broker := start(t, opts)
	ch := channel(t, broker.URL())
	_, err := ch.QueueDeclare("kept", true, false, false, false, nil)
	must(t, err)
	must(t, ch.Confirm(false))
	confirm, err := ch.PublishWithDeferredConfirm("", "kept", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte("x")})
	must(t, err)
	if !confirm.Wait() {
		t.Fatal("the message was not confirmed")
	}
	if _, err := weft.Start(opts); err == nil {
		t.Fatal("a second broker opened the same directory")
	}
	must(t, broker.Close())

	got, _, err := channel(t, start(t, opts).URL()).Get("kept", true)
	if err != nil || string(got.Body) != "x" {
		t.Errorf("after a restart, Get() = %q, %v", got.Body, err)
	}
}

func TestAConfigFileAppliesOnFreePorts(t *testing.T) {
	broker := start(t, weft.Options{ConfigFile: configFile(t, "vhosts = ['shop']")})
	channel(t, broker.URL()+"shop")
	if strings.Contains(broker.URL(), ":5672/") {
		t.Errorf("URL() = %s", broker.URL())
	}
	response, err := http.Get(broker.HTTPURL() + "/healthz")
	must(t, err)
	must(t, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		t.Errorf("/healthz answered %s", response.Status)
	}
}

func TestABadConfigFileIsNamed(t *testing.T) {
	_, err := weft.Start(weft.Options{ConfigFile: configFile(t, "\nnmae = 'x'")})
	if err == nil || !strings.Contains(err.Error(), "weft.toml:2:") {
		t.Errorf("Start() = %v", err)
	}
}

func TestAnActiveMQFileServesOpenWireAndSTOMP(t *testing.T) {
	path := filepath.Join(t.TempDir(), "activemq.xml")
	must(t, os.WriteFile(path, []byte(`<broker><transportConnectors><transportConnector uri="auto://${host}:0"/></transportConnectors></broker>`), 0o600))
	imported := start(t, weft.Options{ConfigFile: path, Variables: map[string]string{"host": "127.0.0.1"}})
	for _, broker := range []*weft.Broker{imported, start(t, weft.Options{})} {
		for _, tc := range []struct{ address, opening, want string }{
			{strings.TrimPrefix(broker.OpenWireURL(), "tcp://"), "\x00\x00\x00\x0e\x01ActiveMQ\x00\x00\x00\x0c\x00", "\x01ActiveMQ"},
			{broker.STOMPAddress(), "CONNECT\n\n\x00", "CONNECTED"},
		} {
			greet(t, tc.address, tc.opening, tc.want)
		}
	}
}

func TestEachOtherProtocolHasAnAddress(t *testing.T) {
	broker := start(t, weft.Options{})
	greet(t, broker.MQTTAddress(), "\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00", "\x20\x02\x00\x00")
	greet(t, broker.XMPPAddress(), "<stream:stream xmlns='jabber:client' xmlns:stream='http://etherx.jabber.org/streams' to='localhost' version='1.0'>", "starttls")
	greet(t, broker.KafkaAddress(), "\x00\x00\x00\x0a\x00\x12\x00\x00ping\xff\xff", "ping\x00\x00")
	greet(t, broker.RocketMQAddress(), "\x00\x00\x00\x10\x00\x00\x00\x0c"+`{"code":106}`, "brokerAddrTable")
}

// greet sends a protocol's first bytes, and reads until the answer holds want.
func greet(t *testing.T, address, opening, want string) {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	defer func() { must(t, conn.Close()) }()
	must(t, conn.SetDeadline(time.Now().Add(20*time.Second)))
	_, err = io.WriteString(conn, opening)
	var answer strings.Builder
	for err == nil && !strings.Contains(answer.String(), want) {
		_, err = io.CopyN(&answer, conn, 1)
	}
	if err != nil {
		t.Errorf("%q got %q, %v", opening, answer.String(), err)
	}
}
