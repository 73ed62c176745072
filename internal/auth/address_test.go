package auth

import (
	"testing"

	"github.com/weftmq/weft/internal/message"
)

func TestTheMostSpecificAddressRuleDecidesAlone(t *testing.T) {
	all := map[Op][]string{Write: {"app"}, Read: {"app"}}
	rights := &Rights{Addresses: &AddressRights{Rules: []AddressRule{
		{"#", all}, {"pay.#", map[Op][]string{Write: {"app"}}}, {"pay.open.*", all}, {"pay.in::audit", all}, {"news::private", nil},
	}}}
	access := &Access{groups: rights.of([]string{"app"})}
	for name, want := range map[string]bool{
		"orders": true, "pay": false, "pay.in": false, "pay.open.a": true, "payday": true,
		"pay.in::audit": true, "pay.in::other": false, "news::private": false, "news::public": true,
		"topic://news.>": true, "topic://pay.open.*": true, "topic://pay.open.#": false, "topic://#": false, "topic://*.in": false,
		"orders,pay.in": false, "durable://c/s": false,
	} {
		if got := access.AllowsAddress(Read, message.ParseAddress(name)); got != want {
			t.Errorf("may consume %s = %v", name, got)
		}
	}
	if !access.AllowsKey(Write, "", "pay.in") || access.AllowsKey(Read, message.TopicExchange, "#") || access.AllowsQueue(Configure, "orders") {
		t.Error("AMQP 0-9-1 does not get the same rights")
	}
}

func TestArtemisHashAdmitsOnlyItsPassword(t *testing.T) {
	const hash = "ENC(1024:000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F:AB8D733C5C3134FBC9C00F6349B0ACE15BD28C66446A091B57B38C6E221BB56CDCE536E52FCAA159133B33134EA28E33109E70768FA121A039E5C092C6B16E0E)"
	if !Matches(hash, "secret") || Matches(hash, "Secret") || Matches(hash, hash) || Algorithm(hash) != PBKDF2 {
		t.Error("the hash is not checked as PBKDF2")
	}
	if CheckHash("ENC(99999999"+hash[8:]) == nil {
		t.Error("a hash that would take minutes to check is accepted")
	}
}
