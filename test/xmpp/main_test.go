package xmpp

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/test/harness"
)

const password = "secret"

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // These tests mostly wait.
	os.Exit(harness.Main(m))
}

func options(config string) harness.Options {
	return harness.Options{Listen: []string{"xmpp"}, Config: config}
}

// site is a broker as one test uses it.
type site struct {
	*harness.Weft
	t *testing.T
}

// shared returns the broker of the tests that neither stop nor configure one.
func shared(t *testing.T) site {
	t.Parallel()
	return site{harness.Shared(t, options("")), t}
}

func own(t *testing.T, config string) site {
	t.Parallel()
	return site{harness.Serve(t, options(config)), t}
}

func (s site) crash() {
	s.Kill()
	must(s.t, s.Start())
}

var lastName atomic.Int32

func unique(prefix string) string { return fmt.Sprint(prefix, lastName.Add(1)) }

// user adds a user who may do anything, and returns its address.
func (s site) user() string { return s.addUser(unique("user")) }

func (s site) addUser(name string) string {
	s.API(s.t, "PUT", "users/"+name, `{"password":"`+password+`","tags":""}`, nil)
	s.permit(name, ".*")
	return name + "@localhost"
}

func (s site) permit(user, pattern string) {
	s.API(s.t, "PUT", "permissions/%2F/"+local(user), fmt.Sprintf(`{"configure":%q,"write":%[1]q,"read":%[1]q}`, pattern), nil)
}

func local(address string) string {
	name, _, _ := strings.Cut(address, "@")
	return name
}

func take(t *testing.T, ch *amqp.Channel, queue string) amqp.Delivery {
	t.Helper()
	d, ok, err := ch.Get(queue, true)
	if must(t, err); !ok {
		t.Fatalf("queue %s is empty", queue)
	}
	return d
}

var must = testkit.Must

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %.2000s\nwant %.2000s", what, fmt.Sprintf("%+q", any(got)), fmt.Sprintf("%+q", any(want)))
	}
}
