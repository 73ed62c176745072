package route

import "github.com/weftmq/weft/internal/message"

// FederationUpstream is the type of exchange that a federation link declares at
// its upstream: a fanout that stops messages from circling between sites.
const FederationUpstream = "x-federation-upstream"

// MaxHopsArgument is how many links a message may cross, this one included.
const MaxHopsArgument = "x-max-hops"

const (
	downstreamNameArgument  = "x-downstream-name"
	downstreamVHostArgument = "x-downstream-vhost"
	receivedFromHeader      = "x-received-from"
)

type upstreamIndex struct {
	bucket
	maxHops        int64
	cluster, vhost any // Of the downstream. An old RabbitMQ leaves them out.
}

func (x *upstreamIndex) configure(args message.Table) {
	x.maxHops, _ = message.Integer(args[MaxHopsArgument])
	x.cluster, x.vhost = args[downstreamNameArgument], args[downstreamVHostArgument]
}

func (x *upstreamIndex) match(m *message.Message, _ string, r *Result) {
	if r.ByKey = false; x.forwards(m) {
		x.addTo(r)
	}
}

// forwards takes a header of any other shape than a list for none at all.
func (x *upstreamIndex) forwards(m *message.Message) bool {
	header, _ := m.Header(receivedFromHeader)
	hops, listed := header.([]any)
	if listed && int64(len(hops)) >= x.maxHops {
		return false
	}
	for _, hop := range hops {
		if from, _ := hop.(message.Table); sameText(from["cluster-name"], x.cluster) && sameText(from["vhost"], x.vhost) {
			return false
		}
	}
	return true
}

func sameText(a, b any) bool {
	text, isText := a.(string)
	return isText && b == text
}
