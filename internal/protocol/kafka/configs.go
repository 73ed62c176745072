package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/protocol/kafka/group"
)

type describedConfig = kmsg.DescribeConfigsResponseResourceConfig

func set(config stream.Config, name string, value *string) error {
	if value == nil {
		return refuse(kerr.InvalidConfig, "the setting %.100q has no value", name)
	}
	config[name] = *value
	return nil
}

func describeConfig(config stream.Config, only []string, synonyms bool) (described []describedConfig) {
	for _, k := range stream.Keys {
		if len(only) > 0 && !slices.Contains(only, k.Name) {
			continue
		}
		sources := []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{{Name: k.Name, Value: &k.Default, Source: kmsg.ConfigSourceDefaultConfig}}
		value, own := config[k.Name]
		if own {
			sources = slices.Insert(sources, 0, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{Name: k.Name, Value: &value, Source: kmsg.ConfigSourceDynamicTopicConfig})
		}
		d := describedConfig{Name: k.Name, Value: sources[0].Value, Source: sources[0].Source, IsDefault: !own, ConfigType: kmsg.ConfigType(k.Kind)}
		if synonyms {
			d.ConfigSynonyms = sources
		}
		described = append(described, d)
	}
	return described
}

// brokerConfig gives those of Kafka's settings that tools look for and that have a counterpart.
func (c *conn) brokerConfig(only []string, documented bool) (described []describedConfig) {
	const fixed, byTopics = "This cannot be changed.", "Set by kafka.topics."
	opts, all := &c.server.opts, c.cluster()
	usual := func(name string) string {
		k, _ := stream.Lookup(name)
		return cmp.Or(opts.Defaults[name], k.Default)
	}
	for _, s := range []struct {
		name  string
		value any
		kind  stream.Kind
		about string
	}{
		{"auto.create.topics.enable", !opts.NoAutoCreate, stream.Boolean, "Set by kafka.auto_create."},
		{"default.replication.factor", len(all.replicas), stream.Int, "Every node holds every partition."},
		{"delete.topic.enable", true, stream.Boolean, fixed},
		{"group.max.session.timeout.ms", group.MaxSession.Milliseconds(), stream.Int, fixed},
		{"group.min.session.timeout.ms", group.MinSession.Milliseconds(), stream.Int, fixed},
		{"log.cleanup.policy", usual(stream.CleanupPolicy), stream.List, byTopics},
		{"log.retention.bytes", usual(stream.RetentionBytes), stream.Long, byTopics},
		{"log.retention.ms", usual(stream.RetentionMillis), stream.Long, byTopics},
		{"message.max.bytes", usual(stream.MaxMessageBytes), stream.Int, byTopics},
		{stream.MinReplicas, c.space.Logs().Copies(), stream.Int, "A write waits for a majority of the nodes."},
		{"num.partitions", opts.Partitions, stream.Int, "Set by kafka.partitions."},
		{"transaction.max.timeout.ms", stream.MaxTransactionTimeout.Milliseconds(), stream.Int, fixed},
	} {
		d := describedConfig{Name: s.name, Value: new(fmt.Sprint(s.value)), ReadOnly: true, Source: kmsg.ConfigSourceStaticBrokerConfig, ConfigType: kmsg.ConfigType(s.kind)}
		if documented {
			d.Documentation = &s.about
		}
		if len(only) == 0 || slices.Contains(only, s.name) {
			described = append(described, d)
		}
	}
	return described
}

func (c *conn) describeConfigs(request *kmsg.DescribeConfigsRequest, response *kmsg.DescribeConfigsResponse) {
	once := repeated(request.Resources, func(r kmsg.DescribeConfigsRequestResource) string {
		return r.ResourceType.String() + " " + r.ResourceName
	})
	nodes := c.cluster().replicas
	for _, r := range request.Resources {
		a := kmsg.DescribeConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		err := once(r.ResourceType.String() + " " + r.ResourceName)
		switch isNode := slices.ContainsFunc(nodes, func(id int32) bool { return strconv.Itoa(int(id)) == r.ResourceName }); {
		case err != nil:
		case r.ResourceType == kmsg.ConfigResourceTypeTopic:
			var s *stream.Stream
			if s, err = c.topic(r.ResourceName, c.maySee(r.ResourceName)); err == nil {
				a.Configs = describeConfig(s.InForce(), r.ConfigNames, request.IncludeSynonyms)
			}
		case r.ResourceType == kmsg.ConfigResourceTypeBroker && isNode:
			a.Configs = c.brokerConfig(r.ConfigNames, request.IncludeDocumentation)
		case r.ResourceType != kmsg.ConfigResourceTypeBroker || r.ResourceName != "": // No name asks for those set at run time.
			err = refuse(kerr.InvalidRequest, "only topics and the nodes %v have settings", nodes)
		}
		a.ErrorCode, a.ErrorMessage = explain(err)
		response.Resources = append(response.Resources, a)
	}
}

func (c *conn) configure(kind kmsg.ConfigResourceType, name string, dryRun bool, edit func(stream.Config) error) (int16, *string) {
	if kind != kmsg.ConfigResourceTypeTopic {
		return explain(refuse(kerr.InvalidRequest, "only a topic's settings can be changed here; the broker's are in its configuration file"))
	}
	s, err := c.topic(name, c.may(auth.Configure, name))
	if err != nil {
		return explain(err)
	}
	if config := s.Config(); dryRun {
		return explain(cmp.Or(edit(config), c.space.Logs().CheckConfig(s.Config(), config)))
	}
	return explain(s.Configure(edit))
}

func (c *conn) replaceConfigs(request *kmsg.AlterConfigsRequest, response *kmsg.AlterConfigsResponse) {
	for _, r := range request.Resources {
		a := kmsg.AlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		a.ErrorCode, a.ErrorMessage = c.configure(r.ResourceType, r.ResourceName, request.ValidateOnly, func(config stream.Config) error {
			clear(config)
			maps.Copy(config, c.server.opts.Defaults)
			for _, setting := range r.Configs {
				if setting.Value != nil {
					config[setting.Name] = *setting.Value
				}
			}
			return nil
		})
		response.Resources = append(response.Resources, a)
	}
}

func (c *conn) alterConfigs(request *kmsg.IncrementalAlterConfigsRequest, response *kmsg.IncrementalAlterConfigsResponse) {
	for _, r := range request.Resources {
		a := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		once := repeated(r.Configs, func(change kmsg.IncrementalAlterConfigsRequestResourceConfig) string { return change.Name })
		a.ErrorCode, a.ErrorMessage = c.configure(r.ResourceType, r.ResourceName, request.ValidateOnly, func(config stream.Config) error {
			for _, change := range r.Configs {
				if err := cmp.Or(once(change.Name), c.alter(config, &change)); err != nil {
					return err
				}
			}
			return nil
		})
		response.Resources = append(response.Resources, a)
	}
}

func (c *conn) alter(config stream.Config, change *kmsg.IncrementalAlterConfigsRequestResourceConfig) error {
	k, known := stream.Lookup(change.Name)
	appends := change.Op == kmsg.IncrementalAlterConfigOpAppend
	switch {
	case change.Op == kmsg.IncrementalAlterConfigOpSet:
		return set(config, change.Name, change.Value)
	case !known:
		return stream.Config{change.Name: ""}.Check()
	case change.Op == kmsg.IncrementalAlterConfigOpDelete:
		if usual, given := c.server.opts.Defaults[k.Name]; given {
			config[k.Name] = usual
		} else {
			delete(config, k.Name)
		}
		return nil
	case !appends && change.Op != kmsg.IncrementalAlterConfigOpSubtract:
		return refuse(kerr.InvalidRequest, "operation %d on a setting is unknown", change.Op)
	case k.Kind != stream.List:
		return refuse(kerr.InvalidConfig, "%s is not a list", k.Name)
	}
	items := func(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }
	was, own := config[k.Name]
	if !own {
		was = k.Default
	}
	named := items(textOf(change.Value))
	now := slices.DeleteFunc(items(was), func(item string) bool { return slices.Contains(named, item) })
	if appends {
		now = append(now, named...)
	}
	config[k.Name] = strings.Join(now, ",")
	return nil
}
