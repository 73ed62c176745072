package api

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestEachLimitIsNamedWhenItIsPassed(t *testing.T) {
	s := weft(t)
	name := strings.Repeat("a", 100) + "-"
	s.do("PUT queues/%2F/" + name + ` {"durable":true}`)
	tags, large := make([]string, 65), strings.Repeat("x", 1<<20+1)
	for i := range tags {
		tags[i] = strconv.Itoa(i)
	}
	uris := `"amqp://127.0.0.1:1"` + strings.Repeat(`,"amqp://127.0.0.1:1"`, 100)
	for _, tc := range []struct{ call, reason string }{
		{"GET queues?page=1&name=" + strings.Repeat("n", 1025), "the limit is 1024"},
		{"GET queues?page=1&use_regex=true&name=%5E(a%2B)%2B$", "takes too long"},
		{`PUT users/u {"password":"p","tags":"` + strings.Join(tags, ",") + `"}`, "the limit is 64"},
		{`PUT vhosts/v {"description":"` + large + `"}`, "1048576"},
		{`PUT global-parameters/g {"value":"` + large + `"}`, "1048576"},
		{`PUT parameters/federation-upstream/%2F/u {"value":{"uri":[` + uris + `]}}`, "from 1 to 100 URIs"},
		{`PUT parameters/federation-upstream/%2F/u {"value":{"uri":"amqp://127.0.0.1:1","prefetch-count":65536}}`, "65535"},
		{`PUT parameters/federation-upstream/%2F/u {"value":{"uri":"amqp://127.0.0.1:1","exchange":"` + strings.Repeat("x", 256) + `"}}`, "255 bytes"},
		{`PUT parameters/shovel/%2F/s {"value":{"src-uri":"amqp://","dest-uri":"amqp://","src-queue":"q","src-queue-args":` +
			strings.Repeat(`{"a":`, 18) + "1" + strings.Repeat("}", 20), "more than 16 deep"},
		{"GET insight/destinations?limit=501", "500"},
		{"GET insight/queues/%2F/" + name + "/messages?count=501", "500"},
		{"GET insight/queues/%2F/" + name + "/messages?skip=10001", "10000"},
		{"POST insight/queues/%2F/" + name + `/replay {"ids":"` + strings.Repeat("0123456789abcdef,", 1001) + `"}`, "the limit is 1000"},
		{`POST insight/trace/%2F {"limit":100001}`, "100000"},
	} {
		s.expect(tc.call, http.StatusBadRequest, tc.reason)
	}
}

func TestAnUploadIsRefusedOnItsLength(t *testing.T) {
	s := weft(t)
	for path, limit := range map[string]int64{"definitions": 64 << 20, "exchanges/%2F/amq.default/publish": 34 << 20} {
		request := s.request(http.MethodPost, path, "{}")
		request.ContentLength = limit + 1
		request.Header.Set("Expect", "100-continue") // So the body is never asked for.
		if status, reply := s.send(request); status != http.StatusBadRequest || !strings.Contains(reply, strconv.FormatInt(limit, 10)) {
			t.Errorf("%s: got %d %s, want a refusal that names the limit", path, status, reply)
		}
	}
}

func TestAGetStopsAtItsLimitAndLeavesTheRest(t *testing.T) {
	s := weft(t)
	s.do(`PUT queues/%2F/q {"durable":true}`)
	_, ch := s.dial("/")
	for range 10_001 {
		check(t, ch.Publish("", "q", false, false, amqp.Publishing{}))
	}
	s.await("queues/%2F/q", `"messages":10001,`)
	if got := strings.Count(s.do(`POST queues/%2F/q/get {"count":20000,"ackmode":"ack_requeue_false","encoding":"auto"}`), `"payload":`); got != 10_000 {
		t.Errorf("one get brought %d messages", got)
	}
	s.expect("GET queues/%2F/q", http.StatusOK, `"messages":1,`)
}

func TestAListOfAllBrokersCoversOnlySoManyVirtualHosts(t *testing.T) {
	s := weft(t)
	vhosts := make([]string, 256)
	for i := range vhosts {
		vhosts[i] = `{"name":"` + strconv.Itoa(i) + `"}`
	}
	s.do(`POST definitions {"vhosts":[` + strings.Join(vhosts, ",") + "]}")
	s.expect("GET insight/top", http.StatusBadRequest, "at most 256")
	s.do("GET insight/top/%2F")
}
