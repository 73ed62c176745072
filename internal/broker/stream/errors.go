package stream

import "errors"

// The refusals, which may be wrapped with their particulars. Any other error is the store's.
var (
	ErrGone       = errors.New("the stream has been deleted")
	ErrOutOfRange = errors.New("offset out of range")
	ErrConfig     = errors.New("invalid setting")
	ErrPartitions = errors.New("invalid number of partitions")
	ErrLimit      = errors.New("limit reached")

	ErrSequence = errors.New("out of sequence")
	ErrFenced   = errors.New("the producer has been replaced, or its transaction has timed out")
	ErrProducer = errors.New("the producer does not hold this transactional id")
	ErrNotOpen  = errors.New("no open transaction allows this")

	ErrNoGroup    = errors.New("no such group")
	ErrGroupInUse = errors.New("the group has members")
)
