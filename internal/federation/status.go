package federation

// The values of LinkStatus.Status and ShovelStatus.State, which are RabbitMQ's.
const (
	Starting   = "starting"
	Running    = "running"
	Failed     = "error"      // Only a link. It tries again.
	Blocked    = "blocked"    // Only a shovel: its destination takes nothing for now.
	Terminated = "terminated" // Only a shovel. It tries again, unless its reconnect-delay is 0.
)

// Traffic is what Weft adds to RabbitMQ's status of a link or a shovel.
type Traffic struct {
	// LastError stays after the link has recovered. It never holds a password.
	LastError   string `json:"last_error,omitempty"`
	LastErrorAt string `json:"last_error_at,omitempty"`
	// Waiting says why nothing moves although the link runs.
	Waiting string  `json:"waiting,omitempty"`
	Rate    float64 `json:"rate"` // Messages a second, lately.
	// Backlog is what was ready at the source when it was last asked, and what is on its way.
	Backlog     int64  `json:"backlog"`
	Forwarded   uint64 `json:"forwarded"`
	Repeats     uint64 `json:"repeats_dropped"`
	Failures    uint64 `json:"failures"`
	ExactlyOnce bool   `json:"exactly_once"` // Both ends are Weft, and the mode is on-confirm.
}

// LinkStatus is a row of RabbitMQ's /api/federation-links.
type LinkStatus struct {
	Node             string `json:"node"`
	Type             string `json:"type"` // "exchange" or "queue".
	VHost            string `json:"vhost"`
	Upstream         string `json:"upstream"`
	Exchange         string `json:"exchange,omitempty"`
	UpstreamExchange string `json:"upstream_exchange,omitempty"`
	Queue            string `json:"queue,omitempty"`
	UpstreamQueue    string `json:"upstream_queue,omitempty"`
	ConsumerTag      string `json:"consumer_tag,omitempty"`
	ID               string `json:"id"`
	Status           string `json:"status"`
	Error            string `json:"error,omitempty"`
	LocalConnection  string `json:"local_connection,omitempty"`
	URI              string `json:"uri"`
	Timestamp        string `json:"timestamp"`
	Traffic
}

// ShovelStatus is a row of RabbitMQ's /api/shovels.
type ShovelStatus struct {
	Node            string  `json:"node"`
	Name            string  `json:"name"`
	VHost           string  `json:"vhost"`
	Type            string  `json:"type"` // Always "dynamic".
	State           string  `json:"state"`
	Reason          string  `json:"reason,omitempty"`
	BlockedStatus   string  `json:"blocked_status,omitempty"`
	Timestamp       string  `json:"timestamp"`
	SrcURI          string  `json:"src_uri,omitempty"`
	SrcProtocol     string  `json:"src_protocol,omitempty"`
	SrcQueue        string  `json:"src_queue,omitempty"`
	SrcExchange     *string `json:"src_exchange,omitempty"`
	SrcExchangeKey  *string `json:"src_exchange_key,omitempty"`
	DestURI         string  `json:"dest_uri,omitempty"`
	DestProtocol    string  `json:"dest_protocol,omitempty"`
	DestQueue       string  `json:"dest_queue,omitempty"`
	DestExchange    *string `json:"dest_exchange,omitempty"`
	DestExchangeKey *string `json:"dest_exchange_key,omitempty"`
	Pending         int64   `json:"pending"`
	// Each of these is a number, or "unlimited".
	Remaining        any `json:"remaining"`
	RemainingUnacked any `json:"remaining_unacked"`
	Traffic
}
