// Package amqp10 tests a real weft process through AMQP 1.0 clients: go-amqp, one
// that works in frames, and with the build tag interop, Qpid Proton.
package amqp10
