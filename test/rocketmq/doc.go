// Package rocketmq tests a real broker with RocketMQ's own Go client, and
// with frames that are written as its Java client writes them.
package rocketmq
