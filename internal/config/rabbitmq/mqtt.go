package rabbitmq

import (
	"cmp"
	"math"
	"time"

	"github.com/weftmq/weft/internal/config"
)

// What the MQTT plugins use if they are given nothing.
const (
	mqttPort          = 1883
	webMQTTPort       = 15675
	secureWebMQTTPort = 15676
	sessionExpiry     = 24 * time.Hour
)

// readMQTT takes a key of a plugin for the sign that it is enabled.
func (r *reader) readMQTT() {
	plain, web := r.anyUnder("mqtt"), r.anyUnder("web_mqtt")
	if plain == nil && web == nil {
		return
	}
	if plain != nil {
		r.listenersUnder("mqtt.listeners", config.MQTT, mqttPort)
	}
	secure := r.anyUnder("web_mqtt.ssl")
	if s := r.anyUnder("web_mqtt.tcp"); s != nil || web != nil && secure == nil {
		r.listenWebMQTT(cmp.Or(s, web), "tcp", webMQTTPort)
	}
	if secure != nil {
		r.listenWebMQTT(secure, "ssl", secureWebMQTTPort)
	}
	r.Config.MQTT = config.MQTTOptions{
		VHost:         r.text(r.take("mqtt.vhost"), "", config.CheckName),
		NoAnonymous:   !r.flag(r.take("mqtt.allow_anonymous"), true),
		SessionExpiry: r.sessionExpiry(),
	}
	if s := r.take("mqtt.prefetch"); s != nil {
		r.Config.MQTT.InFlight = int(r.number(s, 1, math.MaxUint16))
	}
	if r.flag(r.take("mqtt.ssl_cert_login"), false) {
		r.Config.MQTT.CertificateLogin = r.certificateName()
	}
}

func (r *reader) listenWebMQTT(at *setting, kind string, defaultPort int) {
	prefix := "web_mqtt." + kind
	l := config.Listener{Name: "web-mqtt", Protocol: config.WebSocket}
	if s := r.take(prefix + ".listener"); s == nil {
		l.Address = r.hostAndPort(r.take(prefix+".ip"), r.take(prefix+".port"), defaultPort)
	} else if s.value != "none" {
		l.Address = r.address(s)
	}
	if kind == "ssl" && l.Address != "" {
		l.Name, l.TLS = "web-mqtt-tls", r.tls(at, prefix)
	}
	if s := r.take(prefix + ".max_connections"); s != nil && s.value != "infinity" {
		l.MaxConnections = int(r.number(s, 1, math.MaxInt32))
	}
	r.listen(at, l)
}

func (r *reader) sessionExpiry() time.Duration {
	s, unit := r.take("mqtt.max_session_expiry_interval_seconds", "mqtt.subscription_ttl"), time.Second
	switch {
	case s == nil:
		return sessionExpiry
	case s.value == "infinity" || s.value == "undefined":
		return 0
	case s.key == "mqtt.subscription_ttl": // Before RabbitMQ 3.13.
		unit = time.Millisecond
	}
	return max(time.Duration(r.number(s, 0, int64(config.MostSessionExpiry/unit)))*unit, time.Second)
}

func (r *reader) certificateName() string {
	const alternative = "subject_alternative_name"
	from := r.choice(r.take("ssl_cert_login_from"), "distinguished_name", "distinguished_name", "common_name", alternative, "subject_alt_name")
	if from == "distinguished_name" || from == "common_name" {
		return from
	}
	if s := r.take("ssl_cert_login_san_index"); s != nil && s.value != "0" {
		r.refuse(s, "Weft takes the first alternative name of its type")
	}
	return r.choice(r.take("ssl_cert_login_san_type"), "dns", "dns", "email", "uri")
}
