package config

import (
	"log/slog"
	"math"
	"time"
)

// Bounds on values. The lower ones catch a forgotten unit.
const (
	leastMemoryBytes  = 1 << 20
	leastMessageBytes = 1 << 10
	leastOutboxBytes  = 1 << 10
	leastDiskBytes    = 1 << 20
	mostBytes         = 1 << 50
	mostHeartbeat     = time.Hour
)

// The bounds on a configured duration.
const (
	LeastDuration       = 100 * time.Millisecond
	MostDuration        = 365 * 24 * time.Hour
	MostConsumerTimeout = 10 * MostDuration
)

// readRoot and the functions that it calls are the schema of weft.toml.
func readRoot(t *table, c *Config) {
	if name := t.text("name", CheckName); name != "" {
		c.Name = name
	}
	if dir := t.path("data"); dir != "" {
		c.DataDir = dir
	}
	if vhosts := t.texts("vhosts", CheckName); vhosts != nil {
		c.VHosts = vhosts
	}
	readCatalog(t, c)
	if t.leftToDefinitions("vhosts", c) {
		c.VHosts = nil
	}
	readListeners(t, c)
	t.table("kafka", func(kafka *table) { readKafka(kafka, &c.Kafka) })
	t.table("mqtt", func(mqtt *table) { readMQTT(mqtt, &c.MQTT) })
	t.table("xmpp", func(xmpp *table) { readXMPP(xmpp, &c.XMPP) })
	t.table("rocketmq", func(rocketMQ *table) { readRocketMQ(rocketMQ, &c.RocketMQ) })
	checkAdvertisedListeners(t, c, Kafka, c.Kafka.Advertise)
	checkAdvertisedListeners(t, c, RocketMQ, c.RocketMQ.Advertise)
	t.table("cell", func(cell *table) { readCell(cell, &c.Cell) })
	t.table("network", func(network *table) {
		c.Advertise = network.text("advertise", CheckPeerAddress)
		c.InDoubtTimeout = network.timeout("in_doubt_timeout", LeastDuration, MostDuration)
	})
	t.tables("link", func(link *table) { c.Links = append(c.Links, readLinks(link)...) })
	if err := CheckLinkTotals(c.Links); err != nil {
		t.problem("link", "%v", err)
	}
	readCluster(t, c)
	readDiscovery(t, c)
	readUsers(t, c)
	readDestinations(t, &c.Destinations)
	t.table("limits", func(limits *table) { c.Limits = readLimits(limits) })
	t.table("log", func(log *table) { c.Log = readLog(log) })
	t.finish()
}

func readLimits(t *table) Limits {
	limits := Limits{
		MemoryBytes:     t.size("memory", leastMemoryBytes, mostBytes),
		FreeDiskBytes:   t.size("free_disk", leastDiskBytes, mostBytes),
		MessageBytes:    int(t.size("message_size", leastMessageBytes, MaxMessageBytes)),
		OutboxBytes:     t.size("outbox_size", leastOutboxBytes, mostBytes),
		Connections:     t.count("connections"),
		Heartbeat:       t.timeout("heartbeat", time.Second, mostHeartbeat),
		FrameBytes:      int(t.size("frame_size", LeastFrameBytes, MostFrameBytes)),
		ConsumerTimeout: max(t.timeout("consumer_timeout", LeastDuration, MostConsumerTimeout), 0),
		DuplicateWindow: t.duration("duplicate_window", LeastDuration, MostDuration),
		DuplicateKeys:   t.count("duplicate_keys"),
	}
	if channels := t.count("channels"); channels > math.MaxUint16 {
		t.problem("channels", "AMQP has at most %d", math.MaxUint16)
	} else {
		limits.Channels = uint16(channels)
	}
	if limits.Heartbeat != Never && limits.Heartbeat%time.Second != 0 {
		t.problem("heartbeat", "must be whole seconds, which is what AMQP counts")
	}
	return limits
}

func readLog(t *table) Log {
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "warn": slog.LevelWarn, "error": slog.LevelError}
	return Log{
		Level: levels[t.choice("level", "debug", "info", "warn", "error")], // The zero level is info.
		JSON:  t.choice("format", "text", "json") == "json",
	}
}
