//go:build interop

package amqp10

import (
	"os/exec"
	"testing"
)

func TestProton(t *testing.T) {
	w := shared(t)
	for _, check := range []string{
		"transaction_moves_a_message", "rollback_leaves_an_unsettled_delivery_with_its_receiver", "closing_the_coordinator_rolls_back",
		"browser_with_a_selector_takes_nothing", "durable_subscription_is_found_by_name",
	} {
		t.Run(check, func(t *testing.T) {
			t.Parallel()
			if out, err := exec.CommandContext(t.Context(), "/usr/bin/python3", "testdata/proton_checks.py", w.AMQP, check).CombinedOutput(); err != nil {
				t.Fatalf("%v (test/install-peers.sh installs Qpid Proton)\n%s", err, out)
			}
		})
	}
}
