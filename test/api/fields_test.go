package api

import (
	"net/http"
	"net/url"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func testFigures(s site, vhost string) {
	t, in := s.t, url.PathEscape(vhost)
	conn, ch := s.dial(vhost)
	must(ch.QueueDeclare("q", true, false, false, false, nil))(t)
	check(t, ch.Confirm(false))
	publish := func(key string, mandatory bool) {
		must(ch.PublishWithDeferredConfirm("", key, mandatory, false, amqp.Publishing{DeliveryMode: amqp.Persistent}))(t).Wait()
	}
	for _, key := range []string{"q", "q", "none", "none"} {
		publish(key, false)
	}
	publish("none", true)
	take := func(ch *amqp.Channel) {
		d, _, err := ch.Get("q", false)
		check(t, err)
		check(t, d.Ack(false))
	}
	take(ch)
	tx := must(conn.Channel())(t)
	check(t, tx.Tx())
	take(tx)
	for range 3 {
		check(t, tx.Publish("", "q", false, false, amqp.Publishing{}))
	}

	channel := "channels/" + url.PathEscape(nameOf(conn))
	for path, figures := range map[string][]string{
		channel + "%20(1)":    {`"publish":5`, `"confirm":5`, `"deliver_get":1`, `"ack":1`, `"messages_unconfirmed":0`},
		channel + "%20(2)":    {`"messages_uncommitted":3`, `"acks_uncommitted":1`},
		"vhosts/" + in:        {`"drop_unroutable":2`, `"return_unroutable":1`},
		"queues/" + in + "/q": {`"arguments":{"x-queue-type":"classic"}`, `"policy":null`, `"exclusive_consumer_tag":null`},
	} {
		for _, figure := range figures {
			s.await(path, figure)
		}
	}
}

func testForms(s site, vhost string) {
	in := url.PathEscape(vhost)
	s.do(`PUT users/old {"password":"old","administrator":"true"}`,
		`PUT users/whole {"password":"whole","tags":"management","permissions":{"`+vhost+`":`+everything+"}}")
	s.as("old").expect("GET whoami", http.StatusOK, `"tags":["administrator"]`)
	s.as("whole").expect("PUT queues/"+in+`/q {"durable":true}`, http.StatusCreated, "")
	s.expect("POST exchanges/"+in+`/amq.default/publish {"routing_key":"q","properties":{},"payload":"cut-off","payload_encoding":"base64"}`, http.StatusBadRequest, "")
	s.expect("PUT parameters/federation-upstream/"+in+`/u {"value":{}}`, http.StatusBadRequest, `"reason":"Validation failed`)
	s.expect("PUT policies/"+in+`/p {"pattern":"a","definition":{"max-length":"b"}}`, http.StatusBadRequest, `"reason":"Validation failed`)
}

func TestBulkDeleteSkipsAProtectedUser(t *testing.T) {
	s := weft(t)
	s.addUser("kept", "protected")
	s.addUser("gone", "")
	s.do(`POST users/bulk-delete {"users":["kept","gone"]}`)
	same(s, s.do("GET users?columns=name"), `[{"name":"guest"},{"name":"kept"}]`)
}

func TestDeprecatedFeaturesInUseAreFound(t *testing.T) {
	const used = "GET deprecated-features/used?columns=name"
	s := weft(t)
	same(s, s.do(used), "[]")
	_, ch := s.dial("/")
	check(t, ch.Qos(1, 0, true))
	s.do("PUT queues/%2F/transient", `PUT policies/%2F/ha {"pattern":"","definition":{"ha-mode":"all"}}`)
	same(s, s.do(used), `[{"name":"classic_queue_mirroring"},{"name":"global_qos"},{"name":"transient_nonexcl_queues"}]`)
}
