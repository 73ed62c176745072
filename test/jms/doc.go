// Package jms tests what ActiveMQ's users see: `weft serve --config activemq.xml`
// under the real Java client, Spring and STOMP clients, alone and in networks.
//
//	test/install-peers.sh
//	go test -tags interop ./test/jms
//
// The tests are written in Go, and call the Java client in one shared JVM that
// runs testdata/Agent.java. TestFeatures runs against a real ActiveMQ too, which
// shows that it expects the right thing.
package jms
