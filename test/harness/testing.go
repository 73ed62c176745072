package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait for something that should happen at once. It is
// long because a busy machine must not fail a test.
const Patience = 20 * time.Second

var (
	scratch string
	built   = sync.OnceValues(func() (string, error) {
		if binary := os.Getenv("WEFT_TEST_BINARY"); binary != "" {
			return binary, nil
		}
		return Build(scratch)
	})

	shared struct {
		sync.Once
		weft *Weft
		err  error
	}
)

// Main runs a package's tests, and then removes the binary and the broker that they shared.
// It returns their exit status.
func Main(m *testing.M) int {
	var err error
	if scratch, err = os.MkdirTemp("", "weft-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() {
		if shared.weft != nil {
			shared.weft.Kill()
		}
		_ = os.RemoveAll(scratch)
	}()
	return m.Run()
}

// Shared returns the one broker of the tests that neither stop nor configure theirs.
// The first call starts it, so all must give the same options.
func Shared(t testing.TB, o Options) *Weft {
	t.Helper()
	binary := Binary(t)
	shared.Do(func() {
		if shared.weft, shared.err = NewWeft(binary, filepath.Join(scratch, "shared"), o); shared.err == nil {
			shared.err = shared.weft.Start()
		}
	})
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.weft
}

// Binary returns the weft command, which is built once for each test process unless
// WEFT_TEST_BINARY names one.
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
