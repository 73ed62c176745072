package config

// MQTTOptions is the table [mqtt].
type MQTTOptions struct{}

func readMQTT(*table, *MQTTOptions) {}

func (w *writer) mqtt(MQTTOptions) {}
