package rocketmq

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/insight"
)

func TestAMessageIsTracedFromItsSendToItsGroupsCommit(t *testing.T) {
	s := serve(t, "")
	s.createTopic("shop", 1)
	response, err := http.Post("http://guest:guest@"+s.HTTP+"/api/insight/trace/%2F", "application/json", strings.NewReader(`{"header":"traceparent","value":"00-4b*","limit":4}`))
	s.must(err)
	defer func() { _ = response.Body.Close() }()
	s.producer().send(text("shop", "other"), with(text("shop", "wanted"), "traceparent", "00-4bf9-01"))
	c := s.dial()
	c.succeed(pull, pullFrom("shop", 0), nil)
	c.succeed(updateOffset, firstQueue("workers", "shop").and(fields{"commitOffset": 2}), nil)
	var steps []string
	for events := json.NewDecoder(response.Body); events.More(); {
		var e insight.Event
		s.must(events.Decode(&e))
		if _, protocol, _ := strings.Cut(e.Detail, " over "); e.Message != "" {
			steps = append(steps, strings.TrimSpace(e.Event+" "+e.Queue+" "+protocol))
		}
	}
	s.equal("the steps", steps, []string{"accepted shop RocketMQ", "routed shop", "delivered shop RocketMQ, from offset 1 of partition 0", "acknowledged shop"})
}
