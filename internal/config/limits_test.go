package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachListIsBounded(t *testing.T) {
	for _, tc := range []struct {
		name, before, each, after string
		limit                     int
	}{
		{"listeners", "", "[[listener]]\nprotocol = 'stomp'\nname = 'l%[1]d'\naddress = '127.0.0.1:%[1]d'\n", "", MaxListeners},
		{"broadcasts", "", "[[broadcast]]\ngroup = '231.7.7.7:%d'\n", "", MaxBroadcasts},
		{"balances", "", "[[balance]]\naddresses = ['a%d']\n", "", MaxClusterRules},
		{"a balance's prefixes", "[[balance]]\naddresses = [", "'a%d',", "]", MaxClusterRules},
		{"redistributions", "", "[[redistribution]]\nmatch = 'a%d'\ndelay = '1s'\n", "", MaxClusterRules},
		{"address settings", "", "[[addressing.setting]]\nmatch = 'a%d'\n", "", MaxAddressRules},
		{"diverts", "", "[[addressing.divert]]\nname = 'd%d'\naddress = 'a'\nto = ['b']\n", "", MaxAddressRules},
		{"rules on addresses", "", "[[authorization.addresses.rule]]\nmatch = 'a%d'\n", "", MaxAddressRules},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var items strings.Builder
			for i := range tc.limit + 1 {
				fmt.Fprintf(&items, tc.each, 20_000+i)
			}
			_, err := parse("weft.toml", []byte(tc.before+items.String()+tc.after), Default())
			if want := fmt.Sprint("the limit is ", tc.limit); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %.300v, want %q", err, want)
			}
		})
	}
}

func TestEachValueIsBounded(t *testing.T) {
	for text, want := range map[string]string{
		"name = '" + strings.Repeat("n", maxNameBytes+1) + "'":                     "the limit is 255",
		"[[policy]]\nqueue = '" + strings.Repeat("q", maxDestinationBytes+1) + "'": "the limit is 1024",
		"[[balance]]\nmax_hops = 4097":                                             "4096",
		"limits.frame_size = '17MiB'":                                              "to 16 MiB",
		"limits.channels = 65536":                                                  "65535",
		"limits.heartbeat = '3601s'":                                               "is outside",
	} {
		if _, err := parse("weft.toml", []byte(text), Default()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %.300v, want %q", text, err, want)
		}
	}
}
