package config

import (
	"strings"
	"testing"
	"time"
)

func TestTheKeysOfMQTT(t *testing.T) {
	c, err := parse("weft.toml", []byte(`[mqtt]
vhost = "/"
anonymous = false
certificate_login = "dns"
in_flight = 65535
sessions = 7
session_expiry = "48h"
keep_alive = "never"
retained_size = "1GiB"`), Default())
	want := MQTTOptions{VHost: "/", NoAnonymous: true, CertificateLogin: "dns", InFlight: 65535, Sessions: 7, SessionExpiry: 48 * time.Hour, RetainedBytes: 1 << 30}
	if err != nil || c.MQTT != want {
		t.Fatalf("got %+v, %v", c.MQTT, err)
	}
	checkWritten(t, c)
	for _, line := range []string{"in_flight = 65536", `certificate_login = "name"`, `keep_alive = "24h"`, `session_expiry = "10ms"`, "retained_size = 5"} {
		key, _, _ := strings.Cut(line, " ")
		if _, err := parse("weft.toml", []byte("[mqtt]\n"+line), Default()); err == nil || !strings.Contains(err.Error(), "mqtt."+key) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
