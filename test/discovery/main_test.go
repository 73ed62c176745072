//go:build !interop || !linux

package discovery_test

import (
	"os"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
