//go:build interop

package discovery_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

func TestTwentyBrokersAgreeOnTheTopologyAndAgainAfterAPartition(t *testing.T) {
	t.Parallel()
	const count = 20
	office, cluster, island := newLAN(t), newLAN(t), newLAN(t)
	var brokers []*broker
	for n := 1; n <= count; n++ {
		config := inGroup(9876, cluster.host(n), "500ms", "3s")
		brokers = append(brokers, newMachine(t, n, office, cluster).serve(t, fmt.Sprintf("broker%02d", n), config))
	}
	moveHalf := func(to lan) {
		var commands []string
		for n := count/2 + 1; n <= count; n++ {
			commands = append(commands, "link set "+cluster.port(n)+" master "+to.bridge())
		}
		must(t, harness.OwnNamespace.IP(commands...))
	}
	sendFromAll := func(when string) (bodies []string) {
		for _, b := range brokers {
			bodies = append(bodies, b.send("q", b.name+when, 20)...)
		}
		return bodies
	}
	awaitMesh(t, brokers...)
	deliveries := brokers[0].consume("q")
	expect(t, deliveries, sendFromAll("before"))

	moveHalf(island)
	unnoticed := sendFromAll("unnoticed") // The far half sends these into links that are dead.
	awaitMesh(t, brokers[:count/2]...)
	awaitMesh(t, brokers[count/2:]...)
	apart := sendFromAll("apart")

	moveHalf(cluster)
	awaitMesh(t, brokers...)
	expect(t, deliveries, slices.Concat(unnoticed, apart))
	expect(t, deliveries, sendFromAll("after"))
}
