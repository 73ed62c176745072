package config

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/broker/stream"
)

const (
	leastRocketMQWait = 10 * time.Millisecond
	mostRocketMQWait  = 365 * 24 * time.Hour
)

// RocketMQOptions is the table [rocketmq]. A zero leaves the choice to the adapter.
type RocketMQOptions struct {
	Advertise               Advertised
	VHost                   string
	ClusterName, BrokerName string
	NoAutoCreate            bool
	Queues                  int
	DelayLevels             []time.Duration
	Topics                  stream.Config // What the topics that it creates get.

	TransactionTimeout, CheckInterval time.Duration
	Checks                            int
}

func readRocketMQ(t *table, o *RocketMQOptions) {
	*o = RocketMQOptions{
		Advertise: readAdvertised(t), VHost: t.text("vhost", CheckName),
		ClusterName: t.text("cluster_name", checkRocketMQName), BrokerName: t.text("broker_name", checkRocketMQName),
		NoAutoCreate: !t.flag("auto_create", true), Queues: t.count("queues"),
		TransactionTimeout: t.duration("transaction_timeout", leastRocketMQWait, 24*time.Hour),
		CheckInterval:      t.duration("transaction_check_interval", leastRocketMQWait, 24*time.Hour),
		Checks:             t.count("transaction_checks"),
	}
	if o.Queues > stream.MaxPartitions {
		t.problem("queues", "the limit is %d", stream.MaxPartitions)
	}
	t.text("delay_levels", func(text string) (err error) {
		o.DelayLevels, err = parseDelayLevels(text)
		return err
	})
	t.table("topics", func(t *table) { o.Topics = readTopicSettings(t, "") })
	if err := o.Topics.Check(); err != nil {
		t.problem("topics", "%v", err)
	}
}

// rocketMQName leaves room for the topic of replies, whose name starts with the cluster's.
var rocketMQName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,100}$`)

func checkRocketMQName(name string) error {
	if !rocketMQName.MatchString(name) {
		return errors.New("must be 1 to 100 letters, digits, _ and -")
	}
	return nil
}

// parseDelayLevels reads RocketMQ's messageDelayLevel, which also has days.
func parseDelayLevels(text string) (levels []time.Duration, err error) {
	for _, word := range strings.Fields(strings.ToLower(text)) {
		wait, err := time.ParseDuration(word)
		if number, inDays := strings.CutSuffix(word, "d"); inDays {
			var days uint64
			days, err = strconv.ParseUint(number, 10, 16)
			wait = time.Duration(days) * 24 * time.Hour
		}
		if err != nil || wait < leastRocketMQWait || wait > mostRocketMQWait {
			return nil, fmt.Errorf(`%.40q is not a time from %v to 365d; write the levels like "1s 5s 10s 1m 2h 1d"`, word, leastRocketMQWait)
		}
		levels = append(levels, wait)
	}
	return levels, nil
}

func (w *writer) rocketMQ(o RocketMQOptions) {
	w.section("[rocketmq]")
	w.advertised(o.Advertise)
	w.text("vhost", o.VHost)
	w.text("cluster_name", o.ClusterName)
	w.text("broker_name", o.BrokerName)
	w.flag("auto_create", !o.NoAutoCreate, true)
	w.count("queues", o.Queues)
	w.text("delay_levels", strings.Trim(fmt.Sprint(o.DelayLevels), "[]"))
	w.duration("transaction_timeout", o.TransactionTimeout)
	w.duration("transaction_check_interval", o.CheckInterval)
	w.count("transaction_checks", o.Checks)
	if len(o.Topics) > 0 {
		w.value("topics", map[string]string(o.Topics))
	}
}
