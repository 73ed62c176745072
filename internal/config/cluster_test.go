package config

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestBalancesAreReadAndWrittenAgain(t *testing.T) {
	want := Default()
	want.Balances = []Balance{{Addresses: []string{"jms", "!jms.local"}, Mode: BalanceOffWithRedistribution, MaxHops: new(0)}, {}}
	want.Redistributions = []Redistribution{{"now", 0}, {"later.*", 5 * time.Second}, {"#", Never}}
	written, err := Write(want, nil)
	if err != nil {
		t.Fatal(err)
	}
	got, err := parse("weft.toml", []byte(strings.ReplaceAll(written.Text, "off_with", "OFF_WITH")), Default())
	if err != nil || !reflect.DeepEqual(got.Balances, want.Balances) || !reflect.DeepEqual(got.Redistributions, want.Redistributions) {
		t.Errorf("%s\ngave %+v, %+v, %v", written.Text, got.Balances, got.Redistributions, err)
	}
}

func TestABadBalanceIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"[[balance]]\nmode = 'random'":                      "weft.toml:2: balance.mode",
		"[[balance]]\nmax_hops = -1":                        "from 0 to 4096",
		"[[balance]]\naddresses = 'a,b'":                    "without commas",
		"[[balance]]\naddresses = ['!']":                    "must not be empty",
		"[[redistribution]]\nmatch = '#'":                   "delay: is missing",
		"[[redistribution]]\nmatch = 'a*'\ndelay = 'never'": "a whole level",
		"[[redistribution]]\nmatch = '#'\ndelay = -1":       `write "never"`,
	} {
		if _, err := parse("weft.toml", []byte(text), Default()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
