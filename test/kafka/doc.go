// Package kafka tests streams from outside, with Kafka's clients and those of the
// other protocols, against real processes.
package kafka
