package config

// KafkaOptions is the table [kafka].
type KafkaOptions struct{}

func readKafka(*table, *KafkaOptions) {}

func (w *writer) kafka(KafkaOptions) {}
