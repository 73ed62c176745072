package api

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/testcert"
	"github.com/weftmq/weft/test/harness"
)

func TestBadRequestsSayWhatIsWrongAndChangeNothing(t *testing.T) {
	s := weft(t)
	s.do(`PUT queues/%2F/q {"durable":true}`, publishing("%2F/amq.default", "q", "{}"))
	before := s.do("GET definitions")
	for call, reason := range map[string]string{
		`PUT policies/%2F/p {"pattern":"^amq\.","definition":{}}`:                           `not_json: line 1: not valid JSON at column 18: a backslash must be doubled`,
		`POST definitions {"policies":[{"pattern":"^amq\."}]}`:                              "a backslash must be doubled",
		`POST definitions {"vhosts":[{"name":"v"}],"queues":[{"name":"q","vhost":"none"}]}`: `queue \"q\"`,
		`PUT policies/%2F/p []`:                                                                  "must be an object",
		`PUT policies/%2F/p {"pattern":"a"}`:                                                     `needs \"definition\"`,
		"PUT queues/%2F/n {\"arguments\":{\"a\":\"\xff\"}}":                                      "not UTF-8",
		`PUT queues/%2F/n {"durable":"yes"}`:                                                     "true or false",
		`PUT queues/%2F/n {"arguments":{"a":1e999}}`:                                             "out of range",
		`PUT queues/%2F/n {"exclusive":true}`:                                                    "exclusive",
		"PUT queues/%2F/" + strings.Repeat("n", 256):                                             "the limit is 255",
		`PUT queues/%2F/n {"a":` + strings.Repeat("[", 100):                                      "32 levels",
		`PUT queues/%2F/n {"a":[` + strings.Repeat("0,", 100_000) + "0]}":                        "100000 values",
		`PUT vhosts/v {"tracing":true}`:                                                          "does not trace",
		`PUT vhosts/v {"default_queue_type":"other"}`:                                            "other",
		`PUT users/u {"password":"p"}`:                                                           "tags_not_present",
		`PUT users/u {"password_hash":"p","tags":""}`:                                            "hash",
		`PUT users/u {"tags":"","permissions":{"none":` + everything + "}}":                      "no virtual host",
		`PUT users/u {"tags":"","permissions":{"/":{"read":""}}}`:                                "configure",
		`PUT vhost-limits/%2F/max-things {"value":1}`:                                            "max-things",
		`POST queues/%2F/q/get {"count":1,"ackmode":"ack","encoding":"auto"}`:                    "ack_requeue_true",
		publishing("%2F/amq.default", "q", `{"priority":256}`):                                   "priority",
		publishing("%2F/amq.default", "q", `{"expiration":"soon"}`):                              "expiration",
		publishing("%2F/amq.default", "q", `{"headers":{"h":"`+strings.Repeat("h", 1<<17)+`"}}`): "the properties have",
		"GET queues?page=1&use_regex=true&name=(":                                                "regular expression",
	} {
		s.expect(call, http.StatusBadRequest, reason)
	}
	huge := s.request(http.MethodPut, "queues/%2F/n", strings.Repeat(" ", 2<<20+1))
	huge.Header.Set("Expect", "100-continue")
	answers(s, http.StatusBadRequest)(http.DefaultClient.Do(huge)) //nolint:bodyclose // answers closes it.
	s.expect("GET nothing", http.StatusNotFound, "Object Not Found")
	s.expect("DELETE connections/username//", http.StatusNotFound, "")
	s.expect("POST overview", http.StatusMethodNotAllowed, "GET")
	same(s, s.do("GET definitions"), before)
	s.expect("GET queues/%2F/q", http.StatusOK, `"messages":1,`)
}

func TestNamesAndBodiesAsPeopleSendThem(t *testing.T) {
	s := weft(t)
	s.expect("PUT queues/%2f/.. \ufeff{\r\n\"durable\": \"true\", \"arguments\": []\r\n}", http.StatusCreated, "")
	s.expect("GET queues/%2F/", http.StatusOK, `"name":".."`)
	s.expect(publishing("%2F/", "..", "[]"), http.StatusOK, `"routed":true`)
	s.do(`POST bindings/%2F/e/amq.topic/q/.. {"routing_key":"a.*"}`, "DELETE bindings/%2F/e/amq.topic/q/../a.*")
	s.do("PUT queues/%2F/%0A%22%3C%E2%80%A8")
	same(s, read[[]struct{ Name string }](s, "GET queues")[0].Name, "\n\"<\u2028")
}

func TestOnlyAdministratorsReadPasswordsInURIs(t *testing.T) {
	t.Parallel()
	w := harness.Serve(t, harness.Options{})
	s, uri := siteOf(t, w), "amqp://nobody:hunter2@"+w.AMQP
	s.addUser("ops", "policymaker,monitoring")
	s.do("PUT permissions/%2F/ops"+everything, `PUT parameters/federation-upstream/%2F/up {"value":{"uri":["`+uri+`"]}}`,
		`PUT policies/%2F/f {"pattern":"^amq.topic","definition":{"federation-upstream":"up"}}`,
		`PUT parameters/shovel/%2F/s {"value":{"src-uri":"`+uri+`","src-queue":"a","dest-uri":"amqp://","dest-queue":"b"}}`)
	s.await("federation-links/state/down", `"error"`)
	s.await("shovels", `"reason"`)
	_, refusal := s.try(`PUT parameters/shovel/%2F/s {"value":{"src-uri":"` + uri + `:x"}}`)
	hidden := s.as("ops").do("GET parameters/federation-upstream/%2F/up")
	for _, text := range []string{
		refusal, hidden, s.as("ops").do("GET parameters"), s.do("GET federation-links"), s.do("GET shovels"), s.do("GET shovels/vhost/%2F/s"), w.Log(),
	} {
		if strings.Contains(text, "hunter2") {
			t.Errorf("the password is in %s", text)
		}
	}
	s.as("ops").expect("PUT parameters/federation-upstream/%2F/up "+hidden, http.StatusBadRequest, "write the password")
	s.expect("GET parameters/federation-upstream/%2F/up", http.StatusOK, uri)
	s.expect("GET definitions", http.StatusOK, uri)
}

func TestAPolicymakerCannotLiftLimitsThroughParameters(t *testing.T) {
	s := weft(t)
	s.addUser("maker", "policymaker")
	s.do("PUT permissions/%2F/maker"+everything, `PUT vhost-limits/%2F/max-queues {"value":1}`, "PUT operator-policies/%2F/o "+policyBody)
	for _, path := range []string{"parameters/vhost-limits/%2F/limits", "parameters/operator_policy/%2F/o"} {
		s.as("maker").expect("PUT "+path+" "+s.do("GET "+path), http.StatusBadRequest, "administrator")
		s.as("maker").expect("DELETE "+path, http.StatusUnauthorized, "administrator")
		s.expect("DELETE "+path, http.StatusNoContent, "")
		s.expect("GET "+path, http.StatusNotFound, "")
	}
}

func TestAnotherSitesFormChangesNothing(t *testing.T) {
	s := weft(t)
	form := s.request(http.MethodPost, "definitions", `{"vhosts":[{"name":"planted"}]}`)
	form.Header.Set("Origin", "https://other.example")
	answers(s, http.StatusForbidden)(http.DefaultClient.Do(form)) //nolint:bodyclose // answers closes it.
	s.expect("GET vhosts/planted", http.StatusNotFound, "")
}

func TestWhatWasAnsweredSurvivesAKill(t *testing.T) {
	t.Parallel()
	w := harness.Serve(t, harness.Options{})
	s := siteOf(t, w)
	s.addUser("ann", "management")
	s.do("PUT vhosts/v", "PUT permissions/v/ann"+everything, `PUT queues/v/q {"durable":true}`, "PUT policies/v/p "+policyBody,
		publishing("v/amq.default", "q", `{"delivery_mode":2,"message_id":"taken"}`), publishing("v/amq.default", "q", `{"delivery_mode":2,"message_id":"kept"}`),
		`POST queues/v/q/get {"count":1,"ackmode":"ack_requeue_false","encoding":"auto"}`)
	before := s.do("GET definitions/v") + s.do("GET users/ann")
	w.Kill()
	http.DefaultClient.CloseIdleConnections()
	check(t, w.Start())
	same(s, s.do("GET definitions/v")+s.do("GET users/ann"), before)
	left := read[[]gotMessage](s.as("ann"), `POST queues/v/q/get {"count":5,"ackmode":"ack_requeue_false","encoding":"auto"}`)
	if len(left) != 1 || left[0].Properties["message_id"] != "kept" {
		t.Errorf("the queue holds %+v", left)
	}
}

func TestAnAlarmFailsTheCheckAndRefusesPublishes(t *testing.T) {
	t.Parallel()
	s := siteOf(t, harness.Serve(t, harness.Options{Config: "[limits]\nfree_disk = '1000 TiB'"}))
	harness.Eventually(t, "the alarm", func() bool { status, _ := s.try("GET health/checks/alarms"); return status != http.StatusOK })
	s.expect("GET health/checks/local-alarms", http.StatusServiceUnavailable, `"resource":"disk"`)
	s.expect("GET nodes", http.StatusOK, `"disk_free_alarm":true`)
	s.expect(publishing("%2F/amq.direct", "k", "{}"), http.StatusServiceUnavailable, "blocked")
}

func TestALongListIsWhole(t *testing.T) {
	const queues = 500 // Several chunks.
	s := weft(t)
	_, ch := s.dial("/")
	for i := range queues {
		must(ch.QueueDeclare(fmt.Sprintf("q%03d", i), false, false, false, false, nil))(t)
	}
	must(ch.Consume("amq.rabbitmq.reply-to", "", true, false, false, false, nil))(t) // Its queue is not listed.
	check(t, ch.Publish("", "q123", false, false, amqp.Publishing{}))
	s.await("queues?sort=messages&sort_reverse=true&columns=name", `[{"name":"q123"},{"name":"q499"}`)
	s.expect("GET queues/%2F/q123?columns=message_stats.publish,name,none.at.all", http.StatusOK, `{"name":"q123","message_stats":{"publish":1}}`)
	s.expect("GET overview?columns=churn_rates.queue_created", http.StatusOK, `{"queue_created":50`)
	listed := must(s.client().ListQueues())(t)
	same(s, len(listed), queues)
	same(s, listed[123].MessageStats.Publish, 1)
}

func TestHTTPS(t *testing.T) {
	t.Parallel()
	files, address := testcert.New(t), must(harness.FreeAddress())(t)
	s := siteOf(t, harness.Serve(t, harness.Options{
		Config: fmt.Sprintf("[[listener]]\nname = 'https'\nprotocol = 'http'\naddress = %q\n[listener.tls]\ncert = %q\nkey = %q", address, files.Cert, files.Key),
	}))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(files.Cert))(t))
	c := s.client()
	c.Endpoint = "https://" + address
	c.SetTransport(&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}})
	same(s, must(c.HealthCheckProtocolListener("https"))(t).Status, "ok")
	s.expect("GET health/checks/certificate-expiration/0/days", http.StatusOK, "ok")
	s.expect("GET health/checks/certificate-expiration/200/years", http.StatusServiceUnavailable, `"protocol":"https"`)
}
