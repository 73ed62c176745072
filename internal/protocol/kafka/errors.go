package kafka

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/broker/stream/records"
)

// refusal is one of Kafka's errors, in Weft's words.
type refusal struct {
	kind *kerr.Error
	text string
}

func refuse(kind *kerr.Error, format string, args ...any) error {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}

func (r *refusal) Error() string { return r.text }

func (r *refusal) Unwrap() error { return r.kind }

var kinds = []struct {
	cause error
	kind  *kerr.Error
}{
	{records.ErrCorrupt, kerr.CorruptMessage},
	{records.ErrInvalid, kerr.InvalidRecord},
	{records.ErrFormat, kerr.UnsupportedForMessageFormat},
	{records.ErrTooLarge, kerr.MessageTooLarge},
	{records.ErrTime, kerr.InvalidTimestamp},
	{stream.ErrGone, kerr.UnknownTopicOrPartition},
	{stream.ErrOutOfRange, kerr.OffsetOutOfRange},
	{stream.ErrConfig, kerr.InvalidConfig},
	{stream.ErrPartitions, kerr.InvalidPartitions},
	{stream.ErrLimit, kerr.PolicyViolation},
	{stream.ErrSequence, kerr.OutOfOrderSequenceNumber},
	{stream.ErrFenced, kerr.InvalidProducerEpoch},
	{stream.ErrProducer, kerr.InvalidProducerIDMapping},
	{stream.ErrNotOpen, kerr.InvalidTxnState},
	{stream.ErrNoGroup, kerr.GroupIDNotFound},
	{stream.ErrGroupInUse, kerr.NonEmptyGroup},
	{broker.ErrExists, kerr.TopicAlreadyExists},
}

// codeOf returns the code of an error. What is no refusal is the store's failure, for which it gives otherwise.
func codeOf(err error, otherwise *kerr.Error) int16 {
	if err == nil {
		return 0
	} else if kind, ok := errors.AsType[*kerr.Error](err); ok {
		return kind.Code
	}
	for _, k := range kinds {
		if errors.Is(err, k.cause) {
			return k.kind.Code
		}
	}
	switch fault, ok := errors.AsType[*broker.Error](err); {
	case !ok || fault.Fault == broker.StoreFailed:
		return otherwise.Code
	case fault.Fault == broker.AccessRefused:
		return kerr.TopicAuthorizationFailed.Code
	default:
		return kerr.PolicyViolation.Code
	}
}

// code is for what a partition's leader answers, and coordinatorCode for groups and transactions.
// Clients try again after either's failure.
func code(err error) int16 { return codeOf(err, kerr.KafkaStorageError) }

func coordinatorCode(err error) int16 { return codeOf(err, kerr.CoordinatorNotAvailable) }

// explain returns the code and the text of an error, which may be nil.
func explain(err error) (int16, *string) {
	const maxBytes = 1024
	if err == nil {
		return 0, nil
	}
	text := err.Error()
	return code(err), new(strings.ToValidUTF8(text[:min(len(text), maxBytes)], ""))
}

func textOf(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
