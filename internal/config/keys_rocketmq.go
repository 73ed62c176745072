package config

// RocketMQOptions is the table [rocketmq].
type RocketMQOptions struct{}

func readRocketMQ(*table, *RocketMQOptions) {}

func (w *writer) rocketMQ(RocketMQOptions) {}
