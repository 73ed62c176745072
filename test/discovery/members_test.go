package discovery_test

import (
	"fmt"
	"testing"
)

func TestAListThatNamesOneMemberGrowsToAMeshThatOutlastsIt(t *testing.T) {
	t.Parallel()
	oneHop := func(b *broker) string {
		return fmt.Sprintf("%s[network]\nadvertise = %q\n[[balance]]\nmode = \"on_demand\"\nmax_hops = 1\n", clusterLogin, b.AMQP)
	}
	seed, b, c := newBroker(t, "seed"), newBroker(t, "b"), newBroker(t, "c")
	seed.start(oneHop(seed))
	b.start(oneHop(b) + listOf(seed))
	c.start(oneHop(c) + listOf(b))
	awaitMesh(t, seed, b, c)
	expect(t, seed.consume("q"), c.send("q", "first", 100))

	seed.Kill()
	b.Kill()
	must(t, b.Start()) // All that it lists is down, so the other must fetch it.
	expect(t, b.consume("r"), c.send("r", "second", 100))
}
