package wire

import (
	"encoding/json"
	"fmt"
)

// This file holds the bodies that are JSON.

// MaxTableBytes bounds a request's body that is JSON.
const MaxTableBytes = 2 << 20

// Decode reads a request's body into one of this file's types.
func (c *Command) Decode(into any) error {
	if len(c.Body) > MaxTableBytes {
		return fmt.Errorf("%w request: its body has %d bytes, and the limit is %d", ErrMalformed, len(c.Body), MaxTableBytes)
	} else if err := json.Unmarshal(c.Body, into); err != nil {
		return fmt.Errorf("%w request: its body: %w", ErrMalformed, err)
	}
	return nil
}

// Client is the body of a Heartbeat.
type Client struct {
	ID        string `json:"clientID"`
	Producers []struct {
		Group string `json:"groupName"`
	} `json:"producerDataSet"`
	Consumers []Consumer `json:"consumerDataSet"`
}

// Consumer is a client's part in a group.
type Consumer struct {
	Group         string         `json:"groupName"`
	Type          string         `json:"consumeType"`
	Model         string         `json:"messageModel"`
	From          string         `json:"consumeFromWhere"`
	Subscriptions []Subscription `json:"subscriptionDataSet"`
}

// The values of a Consumer that a broker heeds.
const (
	Pushed       = "CONSUME_PASSIVELY"
	Broadcasting = "BROADCASTING"
	FromLast     = "CONSUME_FROM_LAST_OFFSET"
)

// Subscription is what a consumer wants of a topic.
type Subscription struct {
	Topic      string `json:"topic"`
	Expression string `json:"subString"`
	Type       string `json:"expressionType"`
	Version    int64  `json:"subVersion"`
	ByClass    bool   `json:"classFilterMode"`
}

// The types of expression. None means ByTag.
const (
	ByTag = "TAG"
	BySQL = "SQL92"
)

// Queue names one of a topic's.
type Queue struct {
	Topic  string `json:"topic"`
	Broker string `json:"brokerName"`
	ID     int64  `json:"queueId"`
}

// Locking is the body of a Lock or an Unlock.
type Locking struct {
	Group    string  `json:"consumerGroup"`
	ClientID string  `json:"clientId"`
	Queues   []Queue `json:"mqSet"`
}

// Broker says where a broker is. Its master has the id 0.
type Broker struct {
	Cluster   string         `json:"cluster"`
	Name      string         `json:"brokerName"`
	Addresses map[int]string `json:"brokerAddrs"`
}

// Queues is a topic's queues on one broker.
type Queues struct {
	Broker     string `json:"brokerName"`
	Read       int    `json:"readQueueNums"`
	Write      int    `json:"writeQueueNums"`
	Permission int    `json:"perm"`
	SysFlag    int    `json:"topicSysFlag"`
}

// Row is what an OffsetTable has for one queue.
type Row struct {
	Queue  Queue
	Values map[string]int64
}

// OffsetTable returns a body whose keys are queues. That is not JSON, but it is what Java's tools read.
func OffsetTable(rows []Row) []byte {
	body := []byte(`{"offsetTable":{`)
	for i, row := range rows {
		if i > 0 {
			body = append(body, ',')
		}
		key, _ := json.Marshal(row.Queue) // Both have only strings and numbers.
		values, _ := json.Marshal(row.Values)
		body = append(append(append(body, key...), ':'), values...)
	}
	return append(body, "}}"...)
}
