package config

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestDiscoveryMistakesSayWhatToChange(t *testing.T) {
	t.Setenv(ClusterPasswordVariable, "")
	const (
		login = "cluster_login.password = 'secret'\n"
		link  = "[[link]]\ncluster = true\n"
		group = "[[broadcast]]\ngroup = '231.7.7.7:9876'\n"
		local = "local_address = '127.0.0.1'\n"
	)
	for text, want := range map[string]string{
		"[[broadcast]]\ngroup = '192.168.1.1:9876'\n" + local:                                   ":2: broadcast.group: \"192.168.1.1\" is not a class D",
		"[[broadcast]]\ngroup = '240.0.0.1:9876'\n" + local:                                     "is not a class D",
		login + link + "discover = 'udp://224.0.0.0:9876'":                                      ":4: link.discover: 224.0.0.0 is reserved",
		login + link + "discover = 'udp://231.7.7.7'":                                           "needs an address and a port",
		login + link + "discover = 'multicast://10.0.0.1'":                                      "is not a class D",
		login + link + "discover = 'multicast://default?timeToLive=x'":                          "timeToLive must be",
		login + link + "discover = 'multicast://default?loopBackMode=true'":                     "unsupported: these options are not applied",
		login + link + "discover = 'dns://name'":                                                "is not HOST:PORT",
		login + link + "discover = 'dns://name:1'\n" + local:                                    "has no effect",
		login + link + "discover = 'udp://231.7.7.7:9876'\n" + group + local + "period = '10s'": "(10s) is not above the broadcast period (10s)",
		link + "to = 'a:1'": "needs a [cluster_login]",
		"[cluster_login]":   "WEFT_CLUSTER_PASSWORD",
		"[[link]]\nanonymous = true\ndiscover = 'udp://231.7.7.7:9876'": "only a hint",
		"[[link]]\nanonymous = true\ndiscover = 'multicast://default'":  "risky: the link has no user",
		group + "address = '0.0.0.0:5672'\nname = 'netty'":              `:3: broadcast.address: risky: the connector "netty" announces 0.0.0.0:5672`,
		group: "announces 127.0.0.1:5672 to other machines",
		"cluster_login.password = 'CHANGE ME!!'\nlisten.amqp = ':5672'":                                  "Artemis's default",
		"[[listener]]\nprotocol = 'openwire'\naddress = 'localhost:1'\nannounce = 'multicast://default'": "announces localhost:1 to other machines",
		"[[listener]]\nprotocol = 'openwire'\naddress = ':1'\nannounce = 'udp://231.7.7.7:1'":            "must be a URI like",
	} {
		findings := Parse("weft.toml", []byte(text), Default()).Findings
		if len(findings) != 1 || !strings.Contains(findings[0].String(), want) {
			t.Errorf("%s\ngave %v, want one finding with %q", text, findings, want)
		}
	}
}

func TestDiscoveryIsWrittenAsItIsReadAndMovesWithThePorts(t *testing.T) {
	t.Setenv(ClusterPasswordVariable, "from outside")
	want := Default()
	want.ClusterLogin = NewClusterLogin("user", "from the file")
	want.Links = []Link{{Cluster: true, Discover: GroupURI("231.7.7.7:9876"), Hearing: Hearing{"127.0.0.1", time.Minute}}, {Cluster: true, Address: "a:1"}}
	want.Broadcasts = []Broadcast{{"231.7.7.7:9876", "127.0.0.1", 5432, time.Second, "localhost:5672", true, "netty"}}
	written, err := Write(want, nil)
	if err != nil || strings.Contains(written.Text, "from ") || want.ClusterLogin.Password != "from outside" {
		t.Fatalf("%v: %s", err, written.Text)
	}
	report := Parse("weft.toml", []byte(written.Text), Default())
	if len(report.Findings) > 0 || !reflect.DeepEqual(report.Config, want) {
		t.Errorf("%v from\n%s", report.Findings, written.Text)
	}
	if moved, err := want.Offset(10); err != nil || moved.Broadcasts[0].Address != "localhost:5682" || want.Broadcasts[0].Address != "localhost:5672" {
		t.Errorf("got %+v, %v", moved.Broadcasts, err)
	}
}

func FuzzParseSource(f *testing.F) {
	for _, uri := range []string{"udp://231.7.7.7:9876", "dns://a:1", "multicast://default?group=g&keepAliveInterval=100"} {
		f.Add(uri)
	}
	f.Fuzz(func(t *testing.T, uri string) {
		if s, err := ParseSource(uri); err == nil && (CheckPeerAddress(s.Address) != nil || s.Kind == ActiveMQGroup && s.Period <= 0) {
			t.Errorf("accepted %+v", s)
		}
	})
}
