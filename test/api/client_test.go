//nolint:bodyclose // answers closes each response.
package api

import (
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"testing"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

// clientTests hold for RabbitMQ too. Each has a virtual host of its own.
var clientTests = map[string]func(s site, vhost string){
	"node": testNode, "users": testUsers, "topology": testTopology, "messages": testMessages, "paging": testPaging,
	"connections": testConnections, "policies": testPolicies, "links": testLinks, "definitions": testDefinitions,
	"figures": testFigures, "forms": testForms,
}

func TestRabbitHole(t *testing.T) {
	s := weft(t)
	for name, test := range clientTests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(s.in(t), enter(s.in(t), name))
		})
	}
}

// enter creates a virtual host whose name needs quoting.
func enter(s site, name string) (vhost string) {
	vhost = "/" + name + "%"
	answers(s, http.StatusCreated)(s.client().PutVhost(vhost, rabbithole.VhostSettings{Description: name, Tags: []string{"a", "b"}}))
	return vhost
}

func answers(s site, status int) func(*http.Response, error) {
	return func(response *http.Response, err error) {
		s.t.Helper()
		if refusal, ok := errors.AsType[rabbithole.ErrorResponse](err); ok {
			same(s, refusal.StatusCode, status)
			return
		}
		check(s.t, err)
		same(s, response.StatusCode, status)
		check(s.t, response.Body.Close())
	}
}

func same[T any](s site, got, want T) {
	s.t.Helper()
	if !reflect.DeepEqual(got, want) {
		s.t.Errorf("got %+v, want %+v", got, want)
	}
}

func testNode(s site, vhost string) {
	t, c := s.t, s.client()
	overview := must(c.Overview())(t)
	same(s, overview.RabbitMQVersion[:3], "4.2")
	harness.Eventually(t, "the node's figures", func() bool { return must(c.GetNode(overview.Node))(t).DiskFree > 0 })
	same(s, must(c.ListNodes())(t)[0].IsRunning, true)
	same(s, must(c.Whoami())(t).Name, "guest")
	same(s, must(c.GetVhost(vhost))(t).Tags, rabbithole.VhostTags{"a", "b"})
	same(s, must(c.Whoami())(t).Tags, rabbithole.UserTags{"administrator"})
	same(s, slices.ContainsFunc(must(c.ListFeatureFlags())(t), func(f rabbithole.FeatureFlag) bool { return f.Name == "quorum_queue" }), true)
	answers(s, http.StatusNoContent)(c.EnableFeatureFlag("quorum_queue"))
	same(s, slices.ContainsFunc(must(c.ListDeprecatedFeatures())(t), func(f rabbithole.DeprecatedFeature) bool { return f.Name == "global_qos" }), true)
	s.expect("GET global-parameters", http.StatusOK, `"cluster_tags"`)

	port := must(c.ProtocolPorts())(t)["amqp"]
	same(s, must(c.HealthCheckAlarms())(t).Status, "ok")
	harness.Eventually(t, "other tests' virtual hosts to start", func() bool { return must(c.HealthCheckVirtualHosts())(t).Status == "ok" })
	same(s, must(c.HealthCheckCertificateExpiration(1, rabbithole.MONTHS))(t).Status, "ok")
	same(s, must(c.HealthCheckPortListener(uint(port)))(t).Status, "ok")
	same(s, must(c.HealthCheckProtocolListener(rabbithole.AMQP091))(t).Status, "ok")
	s.expect("GET health/checks/port-listener/1", http.StatusServiceUnavailable, `"missing":1`)
	s.expect("GET health/checks/protocol-listener/mqtt", http.StatusServiceUnavailable, `"missing":["mqtt"]`)
	s.expect("GET aliveness-test/"+url.PathEscape(vhost), http.StatusOK, `"ok"`)

	answers(s, http.StatusNoContent)(c.EnableVhostDeletionProtection(vhost))
	answers(s, http.StatusPreconditionFailed)(c.DeleteVhost(vhost))
	answers(s, http.StatusNoContent)(c.DisableVhostDeletionProtection(vhost))
	answers(s, http.StatusNoContent)(c.DeleteVhost(vhost))
	answers(s, http.StatusNotFound)(c.DeleteVhost(vhost))
}

func testUsers(s site, vhost string) {
	const name = "ann/ex"
	t, c := s.t, s.client()
	answers(s, http.StatusCreated)(c.PutUser(name, rabbithole.UserSettings{Password: "first", Tags: []string{"management"}}))
	answers(s, http.StatusNoContent)(c.PutUserLimits(name, rabbithole.UserLimitsValues{"max-channels": 7}))
	answers(s, http.StatusNoContent)(c.PutUser(name, rabbithole.UserSettings{
		PasswordHash: rabbithole.Base64EncodedSaltedPasswordHashSHA512(name), HashingAlgorithm: rabbithole.HashingAlgorithmSHA512, Tags: []string{"monitoring"},
	}))
	same(s, must(s.as(name).client().Whoami())(t).Tags, rabbithole.UserTags{"monitoring"})
	same(s, must(c.GetUser(name))(t).HashingAlgorithm, rabbithole.HashingAlgorithmSHA512)
	same(s, must(c.GetUserLimits(name))(t)[0].Value["max-channels"], 7)
	isUnpermitted := func() bool {
		return slices.ContainsFunc(must(c.ListUsersWithoutPermissions())(t), func(u rabbithole.UserInfo) bool { return u.Name == name })
	}
	same(s, isUnpermitted(), true)

	answers(s, http.StatusCreated)(c.UpdatePermissionsIn(vhost, name, rabbithole.Permissions{Configure: "^own", Write: ".*"}))
	same(s, must(c.ListPermissionsOf(name))(t), []rabbithole.PermissionInfo{{User: name, Vhost: vhost, Configure: "^own", Write: ".*"}})
	same(s, isUnpermitted(), false)
	answers(s, http.StatusCreated)(c.UpdateTopicPermissionsIn(vhost, name, rabbithole.TopicPermissions{Exchange: "amq.topic", Write: "^mine"}))
	same(s, must(c.GetTopicPermissionsIn(vhost, name))(t)[0].Write, "^mine")

	in := url.PathEscape(vhost)
	s.as(name).expect("PUT queues/"+in+`/own {"durable":true}`, http.StatusCreated, "")
	s.as(name).expect("PUT queues/"+in+`/other {"durable":true}`, http.StatusUnauthorized, "")
	s.as(name).expect(publishing(in+"/amq.topic", "mine", "{}"), http.StatusOK, "routed")
	s.as(name).expect(publishing(in+"/amq.topic", "theirs", "{}"), http.StatusBadRequest, "ACCESS_REFUSED")
	s.as(name).expect(publishing(in+"/amq.topic", "mine", `{"user_id":"guest"}`), http.StatusBadRequest, "user_id")

	answers(s, http.StatusNoContent)(c.DeleteTopicPermissionsIn(vhost, name, "amq.topic"))
	answers(s, http.StatusNoContent)(c.ClearPermissionsIn(vhost, name))
	answers(s, http.StatusNoContent)(c.BulkDeleteUsers([]string{name, "nobody"}))
	s.as(name).expect("GET whoami", http.StatusUnauthorized, "not_authorized")

	s.addUser("kept", "protected")
	s.expect(`PUT users/kept {"password":"other","tags":""}`, http.StatusBadRequest, "")
	s.expect("DELETE users/kept", http.StatusBadRequest, "")
}

func publishing(exchange, key, properties string) string {
	return "POST exchanges/" + exchange + `/publish {"routing_key":"` + key + `","properties":` + properties + `,"payload":"m","payload_encoding":"string"}`
}

func testTopology(s site, vhost string) {
	const queue, exchange = "q/1 %2F+?#", "x/|"
	t, c := s.t, s.client()
	settings := rabbithole.QueueSettings{Type: "quorum", Durable: true, Arguments: map[string]any{"x-max-length": 5}}
	answers(s, http.StatusCreated)(c.DeclareQueue(vhost, queue, settings))
	answers(s, http.StatusNoContent)(c.DeclareQueue(vhost, queue, settings))
	answers(s, http.StatusBadRequest)(c.DeclareQueue(vhost, queue, rabbithole.QueueSettings{Type: "quorum", Durable: true}))
	got := must(c.GetQueue(vhost, queue))(t)
	same(s, []any{got.Name, got.Vhost, got.Type, got.Durable, got.Arguments["x-max-length"]}, []any{queue, vhost, "quorum", true, 5.0})

	answers(s, http.StatusCreated)(c.DeclareExchange(vhost, exchange, rabbithole.ExchangeSettings{Type: "topic", Durable: true}))
	answers(s, http.StatusBadRequest)(c.DeclareExchange(vhost, exchange, rabbithole.ExchangeSettings{Type: "fanout", Durable: true}))
	same(s, must(c.GetExchange(vhost, exchange))(t).Type, "topic")
	same(s, must(c.ListExchangesIn(vhost))(t)[0].Name, "")

	for _, b := range []rabbithole.BindingInfo{{}, {RoutingKey: "a.# b/~"}, {RoutingKey: "a.# b/~", Arguments: map[string]any{"n": 1}}} {
		b.Source, b.Destination, b.DestinationType = exchange, queue, "queue"
		answers(s, http.StatusCreated)(c.DeclareBinding(vhost, b))
	}
	same(s, len(must(c.ListQueueBindings(vhost, queue))(t)), 4) // With the default exchange's.
	answers(s, http.StatusBadRequest)(http.DefaultClient.Do(s.request(http.MethodDelete, "exchanges/"+url.PathEscape(vhost)+"/"+url.PathEscape(exchange)+"?if-unused=true", "")))
	for i, b := range must(c.ListQueueBindingsBetween(vhost, exchange, queue))(t) {
		if b.RoutingKey != "" && len(b.Arguments) == 0 {
			same(s, b.PropertiesKey, "a.%23+b%2F%7E")
		}
		answers(s, http.StatusNoContent)(c.DeleteBinding(vhost, b))
		same(s, len(must(c.ListExchangeBindingsWithSource(vhost, exchange))(t)), 2-i)
	}
	answers(s, http.StatusNoContent)(c.DeleteExchange(vhost, exchange))
	answers(s, http.StatusNoContent)(c.DeleteQueue(vhost, queue))
	answers(s, http.StatusNotFound)(c.DeleteQueue(vhost, queue))
}

type gotMessage struct {
	Payload     string
	Encoding    string `json:"payload_encoding"`
	Bytes       int    `json:"payload_bytes"`
	Redelivered bool
	Properties  map[string]any
}

func testMessages(s site, vhost string) {
	t, c, in := s.t, s.client(), url.PathEscape(vhost)
	s.do("PUT queues/"+in+`/dead {"durable":true}`,
		"PUT queues/"+in+`/q {"durable":true,"arguments":{"x-dead-letter-exchange":"","x-dead-letter-routing-key":"dead"}}`)
	get := func(queue, mode, more string) []gotMessage {
		return read[[]gotMessage](s, "POST queues/"+in+"/"+queue+`/get {"count":5,"encoding":"auto","ackmode":"`+mode+`"`+more+"}")
	}
	properties := map[string]any{"delivery_mode": 2.0, "message_id": "m1", "timestamp": 5.0, "headers": map[string]any{"h": []any{1.0, "é", true}}}
	publish := func(key string) bool {
		options := rabbithole.PublishOptions{RoutingKey: key, Payload: "/wAB", PayloadEncoding: "base64", Properties: properties}
		return must(c.PublishToExchange(vhost, "amq.default", options))(t).Routed
	}
	same(s, []bool{publish("nowhere"), publish("q")}, []bool{false, true})
	same(s, get("q", "ack_requeue_true", ""), []gotMessage{{"/wAB", "base64", 3, false, properties}})
	same(s, get("q", "reject_requeue_false", `,"truncate":1`), []gotMessage{{"/w==", "base64", 3, true, properties}})

	_, ch := s.dial(vhost)
	deliveries := must(ch.Consume("dead", "", true, false, false, false, nil))(t)
	d := <-deliveries
	same(s, []any{d.Body, d.MessageId, d.Headers["x-first-death-reason"]}, []any{[]byte{0xff, 0, 1}, "m1", "rejected"})

	check(t, ch.Publish("", "q", false, false, amqp.Publishing{Body: []byte("é\n\"<"), ContentType: "text/plain"}))
	harness.Eventually(t, "the message to be counted", func() bool {
		q := must(c.GetQueue(vhost, "q"))(t)
		return q.MessagesReady == 1 && q.MessageStats != nil && q.MessageStats.Publish == 2
	})
	answers(s, http.StatusBadRequest)(c.DeleteQueue(vhost, "q", rabbithole.QueueDeleteOptions{IfEmpty: true}))
	same(s, get("q", "ack_requeue_false", ""), []gotMessage{{"é\n\"<", "string", 5, false, map[string]any{"content_type": "text/plain"}}})
	same(s, get("q", "ack_requeue_false", ""), []gotMessage{})
	publish("q")
	answers(s, http.StatusNoContent)(c.PurgeQueue(vhost, "q"))
	same(s, get("q", "ack_requeue_false", ""), []gotMessage{})
}

func testPaging(s site, vhost string) {
	path := "queues/" + url.PathEscape(vhost)
	for name, limit := range map[string]string{"a1": "30", "a2": "4", "A3": "100", "b1": "2", "b.": "1"} {
		s.do("PUT " + path + "/" + name + ` {"durable":true,"arguments":{"x-max-length":` + limit + "}}")
	}
	for query, want := range map[string][]string{
		"page=1&page_size=2":                             {"A3", "a1"},
		"page=3&page_size=2":                             {"b1"},
		"page=1&name=a":                                  {"A3", "a1", "a2"},
		"page=1&name=.":                                  {"b."},
		"page=1&name=none":                               nil,
		"page=1&name=^(?!a).*1$&use_regex=true":          {"b1"},
		"page=1&page_size=2&sort=name&sort_reverse=true": {"b1", "b."},
		"page=1&sort=arguments.x-max-length":             {"b.", "b1", "a2", "a1", "A3"},
	} {
		page := must(s.client().PagedListQueuesWithParametersIn(vhost, must(url.ParseQuery(query))(s.t)))(s.t)
		var names []string
		for _, q := range page.Items {
			names = append(names, q.Name)
		}
		same(s, []any{query, names, page.TotalCount}, []any{query, want, 5})
	}
	same(s, read[[]map[string]any](s, "GET "+path+"?columns=name,durable")[0], map[string]any{"name": "A3", "durable": true})
	same(s, read[[]map[string]any](s, "GET "+path+"?disable_stats=true")[0]["messages"], nil)
	same(s, read[[]map[string]any](s, "GET "+path+"?disable_stats=true&enable_queue_totals=true")[0]["messages"], 0.0)
	s.expect("GET "+path+"?page=4&page_size=2", http.StatusBadRequest, "page_out_of_range")
	s.expect("GET "+path+"?page=1&page_size=501", http.StatusBadRequest, "invalid_pagination_parameters")
}

func testConnections(s site, vhost string) {
	t, c := s.t, s.client()
	conn, ch := s.dial(vhost)
	closed, name := conn.NotifyClose(make(chan *amqp.Error, 1)), nameOf(conn)
	check(t, errors.Join(ch.Confirm(false), ch.Qos(3, 0, false)))
	must(ch.QueueDeclare("q", false, false, true, false, nil))(t)
	must(ch.Consume("q", "tag", false, false, false, false, nil))(t)
	check(t, ch.Publish("", "q", false, false, amqp.Publishing{}))
	s.await("channels/"+url.PathEscape(name+" (1)"), `"messages_unacknowledged":1`)
	s.await("queues/"+url.PathEscape(vhost)+"/q", `"owner_pid_details"`)

	info := must(c.GetConnection(name))(t)
	same(s, []any{info.User, info.Vhost, info.Protocol, info.PeerHost, info.UsesTLS}, []any{"guest", vhost, "AMQP 0-9-1", "127.0.0.1", false})
	same(s, len(must(c.ListVhostConnections(vhost))(t)), 1)
	channel := must(c.ListVhostChannels(vhost))(t)[0]
	same(s, []any{channel.UsesPublisherConfirms, channel.PrefetchCount, channel.ConsumerCount}, []any{true, 3, 1})
	consumer := must(c.ListConsumersIn(vhost))(t)[0]
	same(s, []any{consumer.ConsumerTag, consumer.Queue.Name, consumer.ChannelDetails.ConnectionName}, []any{"tag", "q", name})
	must(c.ListConnections())(t)
	must(c.ListConsumers())(t)

	closing := s.request(http.MethodDelete, "connections/"+url.PathEscape(name), "")
	closing.Header.Set("X-Reason", "moving out")
	answers(s, http.StatusNoContent)(http.DefaultClient.Do(closing))
	reason := <-closed
	same(s, []any{reason.Code, reason.Reason}, []any{amqp.ConnectionForced, "CONNECTION_FORCED - moving out"})
}

func testPolicies(s site, vhost string) {
	t, c, in := s.t, s.client(), url.PathEscape(vhost)
	s.do("PUT queues/" + in + `/q {"durable":true}`)
	policy := rabbithole.Policy{Vhost: vhost, Name: "p", Pattern: `^(?!amq\.)`, ApplyTo: "queues", Priority: 2, Definition: map[string]any{"max-length": 9.0}}
	answers(s, http.StatusCreated)(c.PutPolicy(vhost, "p", policy))
	same(s, must(c.ListPoliciesIn(vhost))(t), []rabbithole.Policy{policy})
	answers(s, http.StatusCreated)(c.PutOperatorPolicy(vhost, "o", rabbithole.OperatorPolicy{Pattern: "q", ApplyTo: "queues", Definition: map[string]any{"max-length": 4}}))
	s.await("queues/"+in+"/q", `"effective_policy_definition":{"max-length":4}`)
	s.expect("GET parameters/operator_policy/"+in+"/o", http.StatusOK, `"max-length":4`)
	answers(s, http.StatusNoContent)(c.DeleteOperatorPolicy(vhost, "o"))
	policy.Pattern = "("
	answers(s, http.StatusBadRequest)(c.PutPolicy(vhost, "p", policy))

	answers(s, http.StatusNoContent)(c.PutVhostLimits(vhost, rabbithole.VhostLimitsValues{"max-queues": 1}))
	same(s, must(c.GetVhostLimits(vhost))(t)[0].Value, rabbithole.VhostLimitsValues{"max-queues": 1})
	s.do("PUT vhosts/" + in + ` {"description":"keeps its limits"}`)
	s.expect("PUT queues/"+in+`/more {"durable":true}`, http.StatusBadRequest, "limit")
	answers(s, http.StatusNoContent)(c.DeleteVhostLimits(vhost, rabbithole.VhostLimits{"max-queues"}))
	s.expect("PUT queues/"+in+`/more {"durable":true}`, http.StatusCreated, "")

	answers(s, http.StatusCreated)(c.PutGlobalParameter("g", map[string]any{"a": 1}))
	same(s, must(c.GetGlobalParameter("g"))(t).Value, any(map[string]any{"a": 1.0}))
	answers(s, http.StatusNoContent)(c.DeleteGlobalParameter("g"))
}

func testLinks(s site, vhost string) {
	t, c, in := s.t, s.client(), url.PathEscape(vhost)
	s.do("PUT vhosts/upstream")
	uri := rabbithole.URISet{s.uri("upstream")}
	answers(s, http.StatusCreated)(c.PutFederationUpstream(vhost, "up", rabbithole.FederationDefinition{Uri: uri, Expires: 60_000, ReconnectDelay: 1}))
	same(s, must(c.GetFederationUpstream(vhost, "up"))(t).Definition.Uri, uri)
	s.do("PUT policies/" + in + `/f {"pattern":"^amq\\.topic$","definition":{"federation-upstream-set":"all"}}`)
	s.await("federation-links/"+in, `"status":"running"`)
	link := must(c.ListFederationLinksIn(vhost))(t)[0]
	same(s, []any{link["exchange"], link["upstream"], link["uri"]}, []any{"amq.topic", "up", "amqp://" + s.amqp + "/upstream"})

	answers(s, http.StatusCreated)(c.DeclareShovel(vhost, "s", rabbithole.ShovelDefinition{
		SourceURI: uri, SourceQueue: "from", DestinationURI: rabbithole.URISet{s.uri(vhost)}, DestinationQueue: "to",
	}))
	s.await("shovels/"+in, `"state":"running"`)
	same(s, must(c.ListShovelStatus(vhost))(t)[0].Name, "s")
	same(s, must(c.GetShovel(vhost, "s"))(t).Definition.SourceQueue, "from")
	answers(s, http.StatusNoContent)(c.DeleteShovel(vhost, "s"))
	answers(s, http.StatusNoContent)(c.DeleteFederationUpstream(vhost, "up"))
	s.await("federation-links/"+in, "[]")
}

func testDefinitions(s site, vhost string) {
	t, c, in := s.t, s.client(), url.PathEscape(vhost)
	s.do("PUT queues/"+in+`/q {"durable":true}`, "POST bindings/"+in+"/e/amq.direct/q/q "+keyBody, "PUT policies/"+in+"/p "+policyBody,
		"PUT vhosts/by-client", "PUT vhosts/by-form")
	must(c.ListDefinitions())(t)
	answers(s, http.StatusNoContent)(c.UploadVhostDefinitions(must(c.ListVhostDefinitions(vhost))(t), "by-client"))
	s.expect("GET bindings/by-client/e/amq.direct/q/q/k", http.StatusOK, "")

	upload := s.request(http.MethodPost, "definitions/by-form",
		"--edge\r\nContent-Disposition: form-data; name=\"file\"; filename=\"d.json\"\r\n\r\n"+s.do("GET definitions/"+in)+"\r\n--edge--\r\n")
	upload.Header.Set("Content-Type", "multipart/form-data; boundary=edge")
	answers(s, http.StatusNoContent)(http.DefaultClient.Do(upload))
	s.expect("GET policies/by-form/p", http.StatusOK, "max-length")
}
