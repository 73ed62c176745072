package routing

import (
	"errors"

	"github.com/weftmq/weft/internal/binenc"
)

// Limits that hold for local calls and for what neighbours send alike.
const (
	// MaxBrokers bounds the brokers known at once, absent ones included.
	MaxBrokers = 4096
	// MaxForgotten bounds the forgotten brokers that are kept from coming back.
	// Past it, the marks of those that started longest ago are dropped.
	MaxForgotten = 4096
	// MaxLinks bounds one broker's configured and accepted links together.
	MaxLinks = 1024
	// MaxRecords bounds one broker's records.
	MaxRecords = 1 << 20
	// MaxRecordSetBytes bounds the keys and values of one broker's records together.
	MaxRecordSetBytes = 128 << 20
	// MaxKeyBytes bounds a record's key. The key of a [Write] is up to 9 bytes longer.
	MaxKeyBytes = 30000
	// MaxValueBytes bounds a record's value.
	MaxValueBytes = 1 << 20
	// MaxNameBytes bounds a broker's name, a link's address and a filter pattern.
	MaxNameBytes = 255
	// MaxReasonBytes bounds the reason why a link is down. A longer one is cut.
	MaxReasonBytes = 400
	// MaxPatterns bounds a link's include list, and its exclude list.
	MaxPatterns = 1024
	// MaxConfiguredBytes bounds the encoded size of one broker's configured links.
	MaxConfiguredBytes = 512 << 10
	// MaxMessageBytes bounds one message between neighbours. Most are under 64 KiB.
	MaxMessageBytes = 4 << 20
)

var (
	// ErrLimit reports input that would pass one of this package's limits.
	ErrLimit = errors.New("routing limit exceeded")
	// ErrMalformed reports a message or stored entry that cannot be understood.
	ErrMalformed = binenc.ErrMalformed
	// ErrDuplicateIdentity reports that this broker has withdrawn from the network.
	ErrDuplicateIdentity = errors.New("another running broker has this broker's identity, " +
		"so the data directory is a copy; stop this broker, run `weft data reset-identity` on its data directory, and give it a name of its own")
)
