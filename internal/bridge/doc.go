// Package bridge speaks ActiveMQ Classic's network protocol, so that Weft and
// ActiveMQ can be mixed in one network.
//
// In that protocol a broker listens to its peer's consumer advisories, consumes
// on the peer's behalf, and pushes what it gets as a producer would. The end that
// dials does so, and on a duplex connection both do. Here those halves are:
//
//	sending    demand.go reads the peer's advisories; queues.go, topics.go and
//	           temporary.go consume for it; forward.go sends and settles
//	receiving  advertise.go tells the peer of the whole Weft network's demand;
//	           receive.go publishes what it sends, and answers
//
// Weft brokers share nothing about bridges but ordinary queues and bindings. A
// selector (marks.go) keeps a peer's messages from going back to it and tells its
// demand from others'. Single-active queues choose which of several bridges to
// one peer carries its topics.
package bridge
