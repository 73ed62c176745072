package bridge

import (
	"net/url"
	"strings"

	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
)

const (
	advisoryPrefix    = "ActiveMQ.Advisory."
	consumerAdvisory  = advisoryPrefix + "Consumer."
	tempQueueAdvisory = advisoryPrefix + "TempQueue"
	tempTopicAdvisory = advisoryPrefix + "TempTopic"

	queuePrefix = "weft://bridge/"
	// The queues that all bridges to one peer share: one holds its topics'
	// messages, and the other stays empty and only elects.
	toPeer, fromPeer = "to", "from"
)

func isTemporary(a message.Address) bool {
	return a.Kind == message.TempQueue || a.Kind == message.TempTopic
}

// nameable reports whether ActiveMQ would read a's name as one destination, unchanged.
func nameable(a message.Address) bool {
	return a.Name != "" && a.Name == strings.TrimSpace(a.Name) && !strings.ContainsAny(a.Name, ",?") &&
		!strings.Contains(a.Name, "://") && (a.Kind != message.Queue || !destination.IsWildcard(a))
}

// sharedQueue names a queue of the bridges to one peer that pass the same topics.
func sharedQueue(peer, direction string, scope []string) string {
	name := queuePrefix + url.PathEscape(peer) + "/" + direction
	if len(scope) > 0 {
		name += "/" + digest(scope...)
	}
	return name
}

// peerOfTopicQueue returns the peer whose topics' messages a queue holds.
func peerOfTopicQueue(queue string) (peer string, ok bool) {
	rest, ours := strings.CutPrefix(queue, queuePrefix)
	parts := strings.Split(rest, "/")
	peer, err := url.PathUnescape(parts[0])
	return peer, ours && err == nil && len(parts) > 1 && parts[1] == toPeer
}
