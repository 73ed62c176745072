package transfer

import "time"

// TickInterval is how often Engine.Tick should be called.
const TickInterval = 100 * time.Millisecond

// MaxNumber bounds message numbers, so that a hold can store one in 48 bits. A
// lane that nears it is replaced.
const MaxNumber = 1<<48 - 1

// MaxFrameBytes bounds what the engine gives to Paths.Send.
const MaxFrameBytes = pieceBytes + headBytes + 1

const (
	// A window covers three syncs in a row at several hundred thousand messages
	// a second.
	windowMessages = 32768
	windowBytes    = 8 << 20

	// sharedWindowBytes is divided among the open lanes of a source. It is what
	// bounds the memory of a relay.
	sharedWindowBytes = 32 << 20

	// A data frame takes no more messages past batchBytes, so that it usually fits
	// one pooled buffer on each link that it crosses.
	batchBytes = 60 << 10

	pieceBytes     = 512 << 10 // A larger frame travels in pieces.
	maxJoinedBytes = 257 << 20 // The store's largest message, and a batch before it.
	maxReasonBytes = 1024
	maxWeight      = 1 << 20
	unlimitedSpace = 1 << 30
	maxInbound     = 1 << 20 // Lanes that lead to one broker.

	// A queue with more selectors than these allow offers them in turns.
	maxWants     = 4096
	maxWantBytes = 256 << 10
	wantsTurn    = time.Second

	openTimeout = 10 * time.Second
	minRetry    = 100 * time.Millisecond
	maxRetry    = 3 * time.Second

	// probeInterval is how long a target leaves its source to reopen a lane whose
	// route died, before it asks whether the lane still exists.
	probeInterval = 2 * time.Second

	maxNewsWait = 5 * time.Second        // For word of a message's reply queue.
	activeFor   = 500 * time.Millisecond // A lane counts as active this long after data.
	fetchWait   = 2 * time.Second
)
