package rocketmq

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/weftmq/weft/test/harness"
)

// offsetsVariable keeps the client's files out of the home directory. It reads that before TestMain runs.
const offsetsVariable = "rocketmq.client.localOffsetStoreDir"

func TestMain(m *testing.M) {
	if os.Getenv(offsetsVariable) == "" {
		if err := runAgain(); err != nil {
			fmt.Fprintln(os.Stderr, "the tests, with a directory for offsets:", err)
			os.Exit(1)
		}
		return
	}
	if os.Getenv("ROCKETMQ_GO_LOG_LEVEL") == "" { // It logs to standard error, and a great deal.
		rlog.SetLogLevel("fatal")
	}
	primitive.PanicHandler = func(cause any) { fmt.Fprintln(os.Stderr, "the client panicked:", cause) } // As when an asynchronous send times out.
	os.Exit(harness.Main(m))
}

func runAgain() error {
	dir, err := os.MkdirTemp("", "weft-test-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	cmd := exec.Command(os.Args[0], append([]string{"-test.parallel=8"}, os.Args[1:]...)...) // The tests mostly wait.
	cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdout, os.Stderr, append(os.Environ(), offsetsVariable+"="+dir)
	return cmd.Run()
}
