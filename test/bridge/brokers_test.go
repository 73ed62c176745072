// Package bridge_test tests real weft processes that are bridged to a scripted
// peer and, under the build tag interop, to a real ActiveMQ.
package bridge_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

var must = testkit.Must

func freeAddress(t *testing.T) string {
	t.Helper()
	address, err := harness.FreeAddress()
	must(t, err)
	return address
}

// weft is a broker with one port for STOMP, OpenWire and links.
type weft struct {
	*harness.Weft
	name, port string
}

func serve(t *testing.T, name, port, config string) *weft {
	t.Helper()
	config = fmt.Sprintf("[[listener]]\nname = \"all\"\nprotocol = \"auto\"\naddress = %q\n%s", port, config)
	return &weft{harness.Serve(t, harness.Options{Name: name, Config: config}), name, port}
}

func linkTo(address string) string {
	return fmt.Sprintf("[[link]]\nto = %q\nuser = \"guest\"\npassword = \"guest\"\n", address)
}

func (w *weft) links(t *testing.T) []network.LinkStatus {
	t.Helper()
	client, err := admin.NewClient(w.HTTP)
	must(t, err)
	status, err := client.Network(t.Context())
	must(t, err)
	return status.Links
}

func (w *weft) awaitLink(t *testing.T, what string, is func(network.LinkStatus) bool) {
	t.Helper()
	harness.Eventually(t, what, func() bool { return slices.ContainsFunc(w.links(t), is) })
}

func (w *weft) awaitBridges(t *testing.T, want int) {
	t.Helper()
	harness.Eventually(t, "the bridges of "+w.name, func() bool {
		return len(slices.DeleteFunc(w.links(t), func(l network.LinkStatus) bool { return !l.Up || !l.Bridge })) == want
	})
}
