// Package cell_test tests cells of real `weft serve` processes as their clients
// and operators meet them. Faults under load are in test/faults.
package cell_test

import (
	"os"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
