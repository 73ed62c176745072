// Package faults breaks cells under confirmed load, and checks what their
// clients saw. Each node is a real process in a network namespace of its own.
//
//	go test -tags interop ./test/faults
//	go test -tags interop ./test/faults -run FiveNodes -v -timeout 1h -seed 7 -faults 220
//
// TestEndurance does the same to a network of a cell and two single brokers,
// with every protocol at once, and also looks for leaks. See docs/guarantees.md.
//
//	go test -tags interop ./test/faults -run Endurance -v -timeout 1h -seed 7 -length 30m
//
// The seed fixes the kinds of fault, their order and their overlap. It cannot
// fix who wins an election, so a failed run keeps its nodes' logs and data.
//
// The package itself is the checker, which has no clock, socket or file. It
// asserts only what follows from a client's view. A publish that was not
// confirmed may arrive or not, even after later ones. What a deposed leader
// wrote to a socket may be read after what its successor wrote.
package faults
