package kafka

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/protocol/kafka/group"
)

func TestAllGroupsTogetherHaveALimit(t *testing.T) {
	co, space := &coordinator{stop: func() {}, active: map[groupKey]*activeGroup{}}, stream.New(nil, nil, nil).NewSpace("/")
	defer co.close()
	const memberBytes = 32 << 20
	join := group.Join{NewID: "m", ProtocolType: "other", Profile: group.Profile{Session: group.MaxSession, Protocols: []group.Protocol{{Metadata: make([]byte, memberBytes)}}}}
	for i := range MaxGroupsBytes/memberBytes - 1 {
		if err := co.roomFor(true, memberBytes); err != nil {
			t.Fatalf("group %d: %v", i, err)
		}
		co.with(space, fmt.Sprint(i), func(g *group.Group, now time.Time) { g.Join(now, join, func(group.Joined, error) {}) })
	}
	if err := co.roomFor(true, memberBytes); !errors.Is(err, kerr.GroupMaxSizeReached) {
		t.Errorf("one more gets %v", err)
	}
}
