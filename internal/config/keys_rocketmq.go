package config

// RocketMQOptions is the table [rocketmq].
type RocketMQOptions struct {
	Advertise Advertised
}

func readRocketMQ(t *table, o *RocketMQOptions) { o.Advertise = readAdvertised(t) }

func (w *writer) rocketMQ(o RocketMQOptions) {
	w.section("[rocketmq]")
	w.advertised(o.Advertise)
}
