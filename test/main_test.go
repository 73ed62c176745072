package test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

// sharedBroker is started by the first test that needs it, and serves all
// those that neither configure a broker nor kill one.
type sharedBroker struct {
	name  string
	start func(t *testing.T, dir string) (address string, stop func(), err error)

	once    sync.Once
	address string
	stop    func()
	err     error
}

var (
	sharedDir  string
	sharedWeft = &sharedBroker{name: "weft", start: startSharedWeft}
	// brokers must all behave alike. The interop tag adds RabbitMQ.
	brokers = []*sharedBroker{sharedWeft}
)

func TestMain(m *testing.M) {
	var err error
	if sharedDir, err = os.MkdirTemp("", "weft-shared-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := harness.Main(m)
	for _, b := range brokers {
		if b.stop != nil {
			b.stop()
		}
	}
	_ = os.RemoveAll(sharedDir)
	os.Exit(status)
}

func startSharedWeft(t *testing.T, dir string) (address string, stop func(), err error) {
	w, err := harness.NewWeft(harness.Binary(t), dir, harness.Options{})
	if err != nil {
		return "", nil, err
	}
	return w.AMQP, func() {
		if !w.Running() {
			fmt.Fprintf(os.Stderr, "the shared broker died; its log ends:\n%s\n", w.LogTail())
		}
		w.Kill()
	}, w.Start()
}

func (b *sharedBroker) connect(t *testing.T) *client {
	t.Helper()
	b.once.Do(func() { b.address, b.stop, b.err = b.start(t, filepath.Join(sharedDir, b.name)) })
	if b.err != nil || b.address == "" {
		t.Fatalf("%s did not start: %v", b.name, b.err)
	}
	return connect(t, b.address)
}

// onEachBroker runs a test of what Weft and RabbitMQ have in common.
func onEachBroker(t *testing.T, test func(c *client)) {
	t.Parallel()
	for _, b := range brokers {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			test(b.connect(t))
		})
	}
}

// onWeft runs a test of what only Weft does.
func onWeft(t *testing.T, test func(c *client)) {
	t.Parallel()
	test(sharedWeft.connect(t))
}

// restart kills a broker as kill -9 does, starts it again, and connects.
func restart(t *testing.T, w *harness.Weft) *client {
	t.Helper()
	w.Kill()
	if err := w.Start(); err != nil {
		t.Fatal(err)
	}
	return connect(t, w.AMQP)
}
