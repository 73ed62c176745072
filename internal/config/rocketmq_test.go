package config

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/broker/stream"
)

func TestRocketMQIsReadAndWrittenAgain(t *testing.T) {
	text := `[rocketmq]
		advertise = "mq.example"
		vhost = "/"
		cluster_name = "shop"
		broker_name = "east"
		auto_create = false
		queues = 16
		delay_levels = " 500ms  1S 90m 2d "
		transaction_timeout = "3s"
		transaction_check_interval = "10s"
		transaction_checks = 5
		topics = { retention.ms = 1000 }`
	want := RocketMQOptions{
		Advertised{"": "mq.example"}, "/", "shop", "east", true, 16, []time.Duration{time.Second / 2, time.Second, 90 * time.Minute, 48 * time.Hour},
		stream.Config{"retention.ms": "1000"}, 3 * time.Second, 10 * time.Second, 5,
	}
	for range 2 {
		read, err := parse("weft.toml", []byte(text), Default())
		if err != nil || !reflect.DeepEqual(read.RocketMQ, want) {
			t.Fatalf("%s\ngave %+v, %v", text, read.RocketMQ, err)
		}
		written, err := Write(read, nil)
		if err != nil {
			t.Fatal(err)
		}
		text = written.Text
	}
}

func TestMistakesInRocketMQAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"broker_name = 'a,b'":          "weft.toml:2: rocketmq.broker_name",
		"delay_levels = '1s 5'":        `"5" is not a time`,
		"delay_levels = '366d'":        `"366d" is not a time`,
		"delay_levels = ' '":           "must not be empty",
		"queues = 1000000":             "rocketmq.queues",
		"transaction_timeout = '1ms'":  "rocketmq.transaction_timeout",
		"topics = { retension.ms = 1}": "retension.ms",
	} {
		if _, err := parse("weft.toml", []byte("[rocketmq]\n"+text), Default()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
