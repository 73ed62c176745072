package auth

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weftmq/weft/internal/message"
)

func groupAccess(t *testing.T, rights *Rights, groups ...string) *Access {
	t.Helper()
	access, _ := mustLogin(t, UserSpec{Name: "ann", Password: "secret", Unrestricted: true, Rights: rights, Groups: groups}).Access("/")
	return access
}

func rights(temporary *Grant) *Rights {
	all := Grant{Admin: []string{"admins"}, Write: []string{"admins"}, Read: []string{"admins"}}
	return &Rights{Temporary: temporary, Rules: []Rule{
		{message.ParseAddress(">"), all},
		{message.ParseAddress("topic://>"), all},
		{message.ParseAddress("orders.>"), Grant{Write: []string{"shop"}}},
		{message.ParseAddress("orders.eu"), Grant{Read: []string{"shop"}}},
		{message.ParseAddress("topic://prices.*"), Grant{Read: []string{"shop"}, Write: []string{"feed"}}},
		{message.ParseAddress("topic://news"), Grant{Read: []string{Everyone}}},
	}}
}

func TestGroupRightsOverAddresses(t *testing.T) {
	shop := groupAccess(t, rights(nil), "shop")
	for _, tc := range []struct {
		name    string
		op      Op
		address string
		want    bool
	}{
		{"> covers deeper names", Write, "orders.eu.1", true},
		{"> covers no level at all", Write, "orders", true},
		{"rules add up", Write, "orders.eu", true},
		{"one right does not give another", Configure, "orders.eu", false},
		{"a name without a rule is closed", Write, "invoices", false},
		{"a queue's rule is not a topic's", Write, "topic://orders.eu", false},
		{"* covers one level", Read, "topic://prices.tea", true},
		{"* covers no more", Read, "topic://prices.tea.green", false},
		{"* covers *", Read, "topic://prices.*", true},
		{"* does not cover >", Read, "topic://prices.>", false},
		{"* does not cover #", Read, "topic://prices.#", false},
		{"a name does not cover *", Read, "orders.*", false},
		{"everyone is in the group *", Read, "topic://news", true},
		{"a composite needs every member", Write, "orders.eu,invoices", false},
		{"a composite's member may be a topic", Write, "orders.eu,topic://orders.eu", false},
		{"a composite of open members is open", Read, "orders.eu, topic://news", true},
		{"temporary destinations are open without a rule", Configure, "temp-queue://x", true},
	} {
		if got := shop.AllowsAddress(tc.op, message.ParseAddress(tc.address)); got != tc.want {
			t.Errorf("%s: %v on %s = %v", tc.name, tc.op, tc.address, got)
		}
	}
	closed := groupAccess(t, rights(&Grant{Write: []string{"shop"}}), "shop")
	if reply := message.ParseAddress("temp-topic://x"); closed.AllowsAddress(Configure, reply) || !closed.AllowsAddress(Write, reply) {
		t.Error("the rule for temporary destinations was not followed")
	}
}

func TestAMQPDoesNotEscapeGroupRights(t *testing.T) {
	shop, admin := groupAccess(t, rights(nil), "shop"), groupAccess(t, rights(nil), "admins")
	for name, ask := range map[string]func(*Access) bool{
		"publishing to a closed queue":       func(a *Access) bool { return a.AllowsKey(Write, "", "invoices") },
		"publishing to a closed topic":       func(a *Access) bool { return a.AllowsKey(Write, "amq.topic", "prices.tea") },
		"binding to every topic":             func(a *Access) bool { return a.AllowsKey(Read, "amq.topic", "#") },
		"binding to a temporary topic":       func(a *Access) bool { return a.AllowsKey(Read, "amq.direct", "temp-topic://x") },
		"using another exchange":             func(a *Access) bool { return a.Allows(Write, "amq.fanout") },
		"declaring an exchange":              func(a *Access) bool { return a.Allows(Configure, "mine") },
		"dead-lettering to any queue":        func(a *Access) bool { return a.AllowsEveryKey(Write, "") },
		"reading one of the broker's queues": func(a *Access) bool { return a.AllowsQueue(Read, "subscription://a/b") },
	} {
		if ask(shop) || !ask(admin) {
			t.Errorf("%s: allowed to shop %v, and to admins %v", name, ask(shop), ask(admin))
		}
	}
	if !shop.ByKey() || !shop.Allows(Write, "amq.default") || !shop.AllowsKey(Write, "", "orders.eu") || !shop.AllowsKey(Read, "amq.topic", "prices.*") {
		t.Error("AMQP is refused what the rules grant")
	}
}

func TestACoveredPatternMatchesNothingOutsideTheRule(t *testing.T) {
	levels := func(t *rapid.T, from ...string) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(from), 1, 3).Draw(t, "levels"), ".")
	}
	rapid.Check(t, func(t *rapid.T) {
		rule, asked, name := levels(t, "a", "b", "*", ">"), levels(t, "a", "b", "*", ">"), levels(t, "a", "b")
		if covers(rule, asked) && covers(asked, name) && !covers(rule, name) {
			t.Fatalf("%s covers %s, which matches %s", rule, asked, name)
		}
	})
}

func TestPatternsDecideAddressesAsTheyDoOverAMQP(t *testing.T) {
	permission := Permission{Configure: "^mine$", Write: `^amq\.topic$`, Read: "^mine$"}
	access, _ := mustLogin(t, UserSpec{Name: "ann", Password: "secret", Permissions: map[string]Permission{"/": permission}}).Access("/")
	for address, want := range map[string][3]bool{
		"mine":                                {true, false, true},
		"other":                               {false, false, false},
		"topic://news":                        {true, true, false},
		"topic://ActiveMQ.Advisory.TempQueue": {true, true, true},
	} {
		for op := Configure; op <= Read; op++ {
			if got := access.AllowsAddress(op, message.ParseAddress(address)); got != want[op] {
				t.Errorf("%v on %s = %v", op, address, got)
			}
		}
	}
}

func TestABridgeNeedsTheConsumerAdvisories(t *testing.T) {
	if r := rights(nil); !r.AllowsBridge([]string{"admins"}) || r.AllowsBridge([]string{"shop"}) || !(*Rights)(nil).AllowsBridge(nil) {
		t.Error("only admins, and everyone where there are no rules, may run a bridge")
	}
}

func TestLoginsWithoutAPassword(t *testing.T) {
	ann, anyone := UserSpec{Name: "ann", Password: "secret"}, UserSpec{Name: "visitor", Login: WithAnything}
	for _, tc := range []struct {
		name                   string
		users                  []UserSpec
		user, password, origin string
		want                   string
		err                    error
	}{
		{"are refused where nobody is anonymous", []UserSpec{ann}, "", "", "127.0.0.1", "", ErrCredentials},
		{"work from loopback by default", []UserSpec{Anonymous()}, "", "", "127.0.0.1", "anonymous", nil},
		{"work from nowhere else by default", []UserSpec{Anonymous()}, "", "", "192.0.2.1", "", ErrLoopbackOnly},
		{"do not excuse a wrong password", []UserSpec{ann, Anonymous()}, "ann", "", "127.0.0.1", "", ErrCredentials},
		{"keep the given name where none is checked", []UserSpec{anyone}, "bob", "x", "192.0.2.1", "bob", nil},
		{"do not lend a real user's name", []UserSpec{ann, anyone}, "ann", "x", "192.0.2.1", "visitor", nil},
	} {
		user, err := mustNew(t, tc.users...).Login(tc.user, tc.password, from(tc.origin))
		if !errors.Is(err, tc.err) || err == nil && user.Name() != tc.want {
			t.Errorf("%s: Login() = %+v, %v", tc.name, user, err)
		}
	}
}
