package stomp

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/protocol/stomp/wire"
)

// RabbitMQ's headers for a subscription to a stream.
const (
	streamOffsetHeader     = "x-stream-offset"
	streamFilterHeader     = "x-stream-filter"
	streamUnfilteredHeader = "x-stream-match-unfiltered"
)

func readStreamHeader(from *broker.StreamStart, h wire.Header) error {
	switch value := string(h.Value); string(h.Name) {
	case streamFilterHeader:
		from.Filter = strings.Split(value, ",")
	case streamUnfilteredHeader:
		from.MatchUnfiltered = isTrue(h.Value)
	default:
		kind, digits, numbered := strings.Cut(value, "=")
		n, err := strconv.ParseInt(digits, 10, 64)
		switch {
		case !numbered:
			from.Offset = value
		case err == nil && kind == "offset":
			from.Offset = n
		case err == nil && kind == "timestamp":
			from.Offset = time.Unix(n, 0)
		default:
			return fmt.Errorf("%s is %.40q, not first, last, next, offset=NUMBER or timestamp=SECONDS", h.Name, value)
		}
	}
	return nil
}
