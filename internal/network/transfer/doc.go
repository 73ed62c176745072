// Package transfer hands messages from the broker that holds them to the broker
// that wants them, exactly once.
//
// A lane carries one source queue's messages to one target broker. The source
// numbers each message and commits it to the lane's hold before it sends it. The
// target accepts only the lane's next number, commits the message together with
// that number, and acknowledges. What keeps this safe:
//
//   - A number is never used twice. A lane found on disk takes no new messages,
//     so even a disk restored from an old copy cannot reuse one.
//   - Data quotes the token of the latest Open, and is sent only after that Open
//     was answered. So a frame delayed on an old path changes nothing, and the
//     answer to an Open says for certain which numbers were not accepted.
//   - The source syncs the end of a lane before the target may forget its number.
//   - A message that may have arrived already is flagged as redelivered whenever
//     it travels again without that certainty.
//
// An Engine is a pure state machine. It has no goroutine, socket or clock, and
// one goroutine at a time may use it. Its inputs only note what happened; Flush
// then does the work in batches.
package transfer
