// Package examples holds no code. Each directory below it is a short program for
// one kind of client, and its tests run them all against a broker.
package examples
