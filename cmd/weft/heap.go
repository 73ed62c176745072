package main

// heapFloorBytes is the least that the broker allocates between two garbage
// collections. Its live heap is a few MiB, at which Go would collect dozens of
// times a second, and each time hold up a sync's answers.
const heapFloorBytes = 16 << 20

// ballast raises the collector's goal by that much, where GOGC would multiply it
// for a large heap too. It is never touched, so it takes no memory itself.
var ballast = make([]byte, heapFloorBytes)
