//go:build interop

package console_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

func TestFederationAndAShovelAreSetUpInTheBrowserAlone(t *testing.T) {
	t.Parallel()
	east, west := harness.Serve(t, harness.Options{Name: "east"}), harness.Serve(t, harness.Options{Name: "west"})
	upstream, downstream := channel(t, east.URL(), "sender"), channel(t, west.URL(), "reader")
	declare(t, downstream, "news", nil)
	must(t, downstream.QueueBind("news", "#", "amq.topic", false, nil))
	uri := with{"uri": "amqp://guest:guest@" + east.AMQP}

	b := visitAsGuest(t, west.HTTP)
	b.do("federate", uri)
	requireIn(t, west, "parameters/federation-upstream/%2F/east", `"max-hops":2`, "guest:guest@")
	harness.Eventually(t, "the binding upstream", func() bool {
		return strings.Contains(get(t, east, "exchanges/%2F/amq.topic/bindings/source"), "federation")
	})
	publish(t, upstream, "amq.topic", "a", amqp.Publishing{Body: []byte("federated")})
	declare(t, upstream, "old", nil)
	publish(t, upstream, "", "old", amqp.Publishing{Body: []byte("shovelled")})
	if d := take(t, downstream, "news"); string(d.Body) != "federated" {
		t.Errorf("the link brought %q", d.Body)
	}
	b.do("addShovel", uri)
	if d := take(t, downstream, "news"); string(d.Body) != "shovelled" {
		t.Errorf("the shovel brought %q", d.Body)
	}
	east.Kill()
	b.do("see", with{"at": "#/map", "text": "2 links, 2 down"})

	must(t, east.Start())
	b.do("restartEditAndDeleteCarriers", nil)
	if left := get(t, west, "parameters") + get(t, west, "policies"); strings.Contains(left, "name") {
		t.Errorf("the broker still has %s", left)
	}
}

func TestUsersVirtualHostsPoliciesAndDefinitions(t *testing.T) {
	t.Parallel()
	first, second := harness.Serve(t, harness.Options{}), harness.Serve(t, harness.Options{})
	file := with{"file": t.TempDir() + "/definitions.json"}
	b := visitAsGuest(t, first.HTTP)
	b.do("addVirtualHostAndUser", nil)
	b.do("addPolicy", nil)
	b.do("exportDefinitions", file)
	visitAsGuest(t, second.HTTP).do("importDefinitions", file)

	requireIn(t, second, "users/ana", `"tags":["management","monitoring"]`)
	requireIn(t, second, "permissions/shop/ana", `"read":"^ana"`)
	requireIn(t, second, "policies/shop/limits", `"max-length":5`, `"dead-letter-routing-key":"7"`)
	declare(t, channel(t, "amqp://ana:secret@"+second.AMQP+"/shop", "ana"), "hers", nil) // Editing her kept her password.

	requireIn(t, second, "operator-policies/shop/ceiling", `"message-ttl":1000`)
	b.do("deleteUserAndVirtualHost", nil)
	if left := get(t, first, "definitions"); strings.Contains(left, `"ana"`) || strings.Contains(left, `"shop"`) {
		t.Errorf("the broker still has %s", left)
	}
}

func TestEveryPageFitsANarrowScreen(t *testing.T) {
	t.Parallel()
	w := harness.Serve(t, harness.Options{})
	long := strings.Repeat("long", 60)
	ch := channel(t, w.URL(), long)
	declare(t, ch, long, nil)
	must(t, ch.QueueBind(long, long, "amq.topic", false, nil))
	publish(t, ch, "", long, amqp.Publishing{Body: []byte(long)})
	visitAsGuest(t, w.HTTP).do("tourOnAPhone", with{"queue": long})
}
