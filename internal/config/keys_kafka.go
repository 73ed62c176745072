package config

import (
	"fmt"
	"maps"
	"time"

	"github.com/weftmq/weft/internal/broker/stream"
)

// KafkaOptions is the table [kafka]. A zero leaves the choice to the adapter.
type KafkaOptions struct {
	Advertise       Advertised
	VHost           string
	NoAutoCreate    bool
	Partitions      int
	OffsetRetention time.Duration // It may be Never.
	Topics          stream.Config // What a topic gets unless it is created with other settings.
}

func readKafka(t *table, o *KafkaOptions) {
	*o = KafkaOptions{
		Advertise: readAdvertised(t), VHost: t.text("vhost", CheckName), NoAutoCreate: !t.flag("auto_create", true),
		Partitions: t.count("partitions"), OffsetRetention: t.timeout("offset_retention", LeastDuration, MostDuration),
	}
	if o.Partitions > stream.MaxPartitions {
		t.problem("partitions", "the limit is %d", stream.MaxPartitions)
	}
	t.table("topics", func(t *table) { o.Topics = readTopicSettings(t, "") })
	if err := o.Topics.Check(); err != nil {
		t.problem("topics", "%v", err)
	}
}

// readTopicSettings takes a name with dots whether or not it is quoted, which TOML tells apart.
func readTopicSettings(t *table, prefix string) stream.Config {
	settings := stream.Config{}
	for _, key := range t.keys() {
		if _, nested := t.values[key].(map[string]any); nested {
			t.table(key, func(t *table) { maps.Copy(settings, readTopicSettings(t, prefix+key+".")) })
		} else {
			value, _ := t.get(key)
			settings[prefix+key] = fmt.Sprint(value)
		}
	}
	return settings
}

func (w *writer) kafka(o KafkaOptions) {
	w.section("[kafka]")
	w.advertised(o.Advertise)
	w.text("vhost", o.VHost)
	w.flag("auto_create", !o.NoAutoCreate, true)
	w.count("partitions", o.Partitions)
	w.duration("offset_retention", o.OffsetRetention)
	if len(o.Topics) > 0 {
		w.value("topics", map[string]string(o.Topics))
	}
}
