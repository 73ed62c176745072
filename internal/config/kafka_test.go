package config

import (
	"reflect"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/broker/stream"
)

func TestKafkaIsReadAndWrittenAgain(t *testing.T) {
	read, err := parse("weft.toml", []byte(`[kafka]
		advertise = { kafka = "broker.example" }
		vhost = "logs"
		auto_create = false
		partitions = 6
		offset_retention = "never"
		topics.retention.ms = 86400000
		topics."cleanup.policy" = "compact"
		topics.min.cleanable.dirty.ratio = 0.25`), Default())
	want := KafkaOptions{Advertised{"kafka": "broker.example"}, "logs", true, 6, Never,
		stream.Config{"retention.ms": "86400000", "cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0.25"}}
	if err != nil || !reflect.DeepEqual(read.Kafka, want) {
		t.Fatalf("got %+v, %v", read.Kafka, err)
	}
	if got := read.Advertised(Listener{Name: "kafka", Protocol: Kafka, Address: "0.0.0.0:9093"}); got != "broker.example:9093" {
		t.Errorf("the listener is advertised as %s", got)
	}
	written, err := Write(read, nil)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := parse("weft.toml", []byte(written.Text), Default()); err != nil || !reflect.DeepEqual(again.Kafka, want) {
		t.Errorf("%s\ngave %+v, %v", written.Text, again.Kafka, err)
	}
}

func TestMistakesInKafkaAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"advertise = '0.0.0.0'":          "weft.toml:2: kafka.advertise",
		"advertise = { other = 'host' }": "no kafka listener has that name",
		"partitions = 10001":             "the limit is 10000",
		"topics.retention.ms = 'soon'":   `retention.ms cannot be "soon"`,
		"topics.retention.hours = 1":     `no setting "retention.hours"`,
	} {
		if _, err := parse("weft.toml", []byte("[kafka]\n"+text), Default()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
