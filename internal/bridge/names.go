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

	// All bridges to one peer share two queues. One holds the topics' messages for
	// it. The other stays empty, and elects the bridge that brings those from it.
	toPeer, fromPeer = "bridge://", "weft://bridge/"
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
func sharedQueue(prefix, peer string, scope []string) string {
	name := prefix + url.PathEscape(peer)
	if len(scope) > 0 {
		name += "/" + digest(scope...)
	}
	return name
}

// peerOfTopicQueue returns the peer whose topics' messages a queue holds.
func peerOfTopicQueue(queue string) (peer string, ok bool) {
	rest, ours := strings.CutPrefix(queue, toPeer)
	peer, _, _ = strings.Cut(rest, "/")
	peer, err := url.PathUnescape(peer)
	return peer, ours && err == nil
}
