package rocketmq

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatAClientRegistersIsBounded(t *testing.T) {
	s := serve(t, "")
	s.createTopic("orders", 1)
	c := s.dial()
	groups := `{"groupName":"g"}` + strings.Repeat(`,{"groupName":"g"}`, 10_000)
	s.refused(c.call(heartbeat, nil, []byte(`{"clientID":"c","producerDataSet":[`+groups+`]}`)), failed, "10000 groups")
	s.refused(c.call(heartbeat, nil, []byte(`{"clientID":"`+strings.Repeat("c", 1025)+`"}`)), failed, "1 to 1024 bytes")
	s.refused(c.call(pull, pullFrom("orders", 0).and(fields{"consumerGroup": strings.Repeat("g", 121)}), nil), failed, "1 to 120")
	filter := `{"subscriptionData":{"expressionType":"SQL92","subString":"a = 1` + strings.Repeat(" OR a = 1", 4000) + `"}}`
	s.refused(c.call(checkFilter, nil, []byte(filter)), badFilter, "32768")
}

func TestAPullIsCutShortAtItsLimit(t *testing.T) {
	s := serve(t, "")
	s.createTopic("orders", 1)
	c := s.dial()
	for range 3 {
		c.succeed(sendShort, sendTo("orders"), make([]byte, 100<<10))
	}
	s.equal("messages in 256 KiB", len(c.succeed(pull, pullFrom("orders", 0), nil).messages()), 2)
}

func TestAGroupAwaitsOnlySoManyTopics(t *testing.T) {
	s := serve(t, "")
	c := s.dial()
	topics := make([]fields, 64<<10/128+1)
	for i := range topics {
		topics[i] = fields{"topic": fmt.Sprintf("%0127d", i), "subString": "*"}
	}
	s.refused(c.call(heartbeat, nil, c.json(fields{"clientID": "early", "consumerDataSet": []fields{{
		"groupName": "readers", "consumeType": "CONSUME_PASSIVELY", "messageModel": "CLUSTERING", "consumeFromWhere": "CONSUME_FROM_LAST_OFFSET",
		"subscriptionDataSet": topics,
	}}})), failed, "65536 bytes of names")
}
