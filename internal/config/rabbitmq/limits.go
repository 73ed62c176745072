package rabbitmq

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/config"
)

const (
	leastLimitBytes = 1 << 20
	// defaultWatermark is RabbitMQ's share of memory, for when only the total is given.
	defaultWatermark = 0.6
)

func (r *reader) readLimits() {
	limits := &r.Config.Limits
	override := r.size(r.take("total_memory_available_override_value"))
	r.memoryBytes = cmp.Or(override, config.MachineMemory())
	limits.MemoryBytes = cmp.Or(r.watermark("vm_memory_high_watermark", 1), int64(defaultWatermark*float64(override)))
	limits.FreeDiskBytes = r.watermark("disk_free_limit", 1000)

	if s := r.take("max_message_size"); s != nil {
		size := r.number(s, 1, 512<<20)
		if limits.MessageBytes = int(min(max(size, 1<<10), config.MaxMessageBytes)); size != 0 && size != int64(limits.MessageBytes) {
			r.note(s, config.Unsupported, "Weft's limit lies between 1 KiB and 128 MiB, and the nearer is used")
		}
	}
	if s := r.take("max_connections", "connection_max", "ranch_connection_max"); s != nil && s.value != "infinity" {
		limits.Connections = int(r.number(s, 1, math.MaxInt32))
		r.note(s, config.Translated, "the limit holds for each listener")
	}
	r.readTuning(limits)
	if s := r.take("consumer_timeout"); s != nil && slices.Contains([]string{"0", "undefined", "infinity", "false"}, s.value) {
		r.note(s, config.Translated, "deliveries never time out")
	} else if millis := r.number(s, 1, math.MaxInt64); millis > 0 {
		limits.ConsumerTimeout = max(time.Duration(min(millis, config.MostConsumerTimeout.Milliseconds()))*time.Millisecond, config.LeastDuration)
	}
}

// readTuning reads what a connection is offered. For each, 0 means no limit.
func (r *reader) readTuning(limits *config.Limits) {
	if s := r.take("heartbeat"); s != nil {
		limits.Heartbeat = cmp.Or(time.Duration(min(r.number(s, 0, math.MaxUint16), 3600))*time.Second, config.Never)
	}
	if s := r.take("max_channels_per_connection", "channel_max"); s != nil {
		limits.Channels = cmp.Or(uint16(min(r.number(s, 0, math.MaxInt32), math.MaxUint16)), math.MaxUint16)
	}
	if s := r.take("frame_max"); s != nil {
		size := cmp.Or(r.size(s), math.MaxInt32)
		if limits.FrameBytes = int(min(max(size, config.LeastFrameBytes), config.MostFrameBytes)); size != int64(limits.FrameBytes) {
			r.note(s, config.Translated, "Weft's limit lies between 4 KiB and 16 MiB, and the nearer is used")
		}
	}
}

// watermark returns 0 if neither form is written.
func (r *reader) watermark(prefix string, mostShare float64) (bytes int64) {
	s := r.take(prefix+".absolute", prefix+".relative")
	if s == nil {
		return 0
	}
	if strings.HasSuffix(s.key, ".absolute") {
		bytes = r.size(s)
	} else {
		bytes = r.share(s, mostShare)
	}
	return max(bytes, leastLimitBytes)
}
