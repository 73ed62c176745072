// Package api tests the management HTTP API of a real `weft serve`, with the
// rabbit-hole client and with plain requests.
//
// Under the tag interop, the table of who may call what and the client's tests
// run against a real RabbitMQ too, which shows that they expect the right thing.
//
//	export WEFT_RABBITMQ_HOME=$(test/install-peers.sh)
//	go test -tags interop ./test/api
package api
