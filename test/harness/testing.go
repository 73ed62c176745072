package harness

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait for something that should happen at once. It is
// long because a busy machine must not fail a test.
const Patience = 20 * time.Second

var (
	scratch string
	built   = sync.OnceValues(func() (string, error) { return Build(scratch) })
)

// Main runs a package's tests, and then removes the binary that they shared.
// It returns their exit status.
func Main(m *testing.M) int {
	var err error
	if scratch, err = os.MkdirTemp("", "weft-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	return m.Run()
}

// Binary returns the weft command, which is built once for each test process.
func Binary(t testing.TB) string {
	t.Helper()
	if scratch == "" {
		t.Fatal("TestMain must call harness.Main")
	}
	binary, err := built()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// Serve starts a broker that is killed when the test ends. If the test has
// failed by then, the end of the broker's log is shown.
func Serve(t testing.TB, o Options) *Weft {
	t.Helper()
	w, err := NewWeft(Binary(t), t.TempDir(), o)
	if err == nil {
		err = w.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		w.Kill()
		if t.Failed() {
			t.Logf("the log of the broker at %s ends:\n%s", w.AMQP, w.LogTail())
		}
	})
	return w
}

// Eventually fails the test unless condition comes true within Patience.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	const interval = 10 * time.Millisecond
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(interval) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", Patience, what)
		}
	}
}
