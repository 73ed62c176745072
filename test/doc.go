// Package test holds black-box tests: real clients against real `weft serve`
// processes on loopback.
//
//	go test ./test/...
//
// With the build tag interop, each test of AMQP behaviour also runs against a
// real RabbitMQ, which shows that it expects the right thing. That tag adds
// pika, Celery, a really full disk, and the packages jms and bridge, which use
// ActiveMQ and its Java client. A missing peer is then a failure:
//
//	export WEFT_RABBITMQ_HOME=$(test/install-peers.sh)
//	go test -tags interop ./test/...
package test
