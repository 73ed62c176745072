package kafka

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weftmq/weft/test/harness"
)

// member counts the partitions that it holds, and those that it has had to give up.
type member struct {
	*kgo.Client
	holds, revoked atomic.Int32
}

func (s site) join(group, topic string, opts ...kgo.Opt) *member {
	m := new(member)
	lose := func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
		m.holds.Add(-int32(len(lost[topic])))
		m.revoked.Add(int32(len(lost[topic])))
	}
	m.Client = s.client(slices.Concat(hurried, opts, []kgo.Opt{
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.HeartbeatInterval(50 * time.Millisecond), kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, got map[string][]int32) { m.holds.Add(int32(len(got[topic]))) }),
		kgo.OnPartitionsRevoked(lose), kgo.OnPartitionsLost(lose),
	})...)
	return m
}

func (s site) awaitShares(share int32, members ...*member) {
	s.t.Helper()
	harness.Eventually(s.t, fmt.Sprint(share, " partitions each"), func() bool {
		return !slices.ContainsFunc(members, func(m *member) bool { return m.holds.Load() != share })
	})
}

func TestMembersSharePartitions(t *testing.T) {
	t.Parallel()
	for balancer, revoked := range map[kgo.GroupBalancer]string{kgo.RangeBalancer(): "4", kgo.CooperativeStickyBalancer(): "2"} {
		t.Run(balancer.ProtocolName(), func(t *testing.T) {
			s := shared(t)
			group, topic := unique("group"), s.topic(unique("log"), 4)
			first := s.join(group, topic, kgo.Balancers(balancer))
			s.awaitShares(4, first)
			second := s.join(group, topic, kgo.Balancers(balancer))
			s.awaitShares(2, first, second)
			s.want(first.revoked.Load(), revoked)
			second.Close()
			s.awaitShares(4, first)
		})
	}
}

func TestAStaticMemberReturnsUnnoticed(t *testing.T) {
	s := shared(t)
	group, topic := unique("group"), s.topic(unique("log"), 4)
	stays, leaves := s.join(group, topic, kgo.InstanceID("a"), kgo.Balancers(kgo.RangeBalancer())), s.join(group, topic, kgo.InstanceID("b"), kgo.Balancers(kgo.RangeBalancer()))
	s.awaitShares(2, stays, leaves)
	before := stays.revoked.Load()
	leaves.Close()
	s.awaitShares(2, stays, s.join(group, topic, kgo.InstanceID("b"), kgo.Balancers(kgo.RangeBalancer())))
	s.want(stays.revoked.Load(), fmt.Sprint(before))
}

func TestAGroupAndItsOffsetsOutlastACrash(t *testing.T) {
	s := own(t, "")
	s.must(s.produce(s.client(), s.topic("log", 1), numbers(10)...))
	m := s.join("readers", "log")
	read := s.take(m.Client, 4)
	s.must(m.CommitRecords(s.ctx, read[2]))
	s.crash()
	s.must(m.CommitRecords(s.ctx, read[3])) // In the generation that it had.

	admin := s.admin()
	lags, err := admin.Lag(s.ctx, "readers")
	s.must(err)
	s.want(fmt.Sprint(lags["readers"].State, " ", lags["readers"].Lag.Total()), "Stable 6")
	var listed []struct {
		Name, Protocol, State string
		Lag                   int
		Members               int `json:"member_count"`
	}
	s.API(t, "GET", "stream-groups", "", &listed)
	s.want(listed, "[{readers kafka Stable 6 1}]")
	_, err = admin.DeleteGroup(s.ctx, "readers")
	s.refused(err, kerr.NonEmptyGroup)

	m.Close()
	next := s.join("readers", "log")
	s.want(values(s.take(next.Client, 1)), "[4]")
	next.Close()
	_, err = admin.DeleteGroup(s.ctx, "readers")
	s.must(err)
	s.crash()
	groups, err := s.admin().ListGroups(s.ctx)
	s.want(fmt.Sprint(groups.Groups(), err), "[] <nil>")
}

func TestAnIdleGroupsOffsetsExpire(t *testing.T) {
	s := own(t, "[kafka]\noffset_retention = \"200ms\"")
	var offsets kadm.Offsets
	offsets.AddOffset(s.topic("log", 1), 0, 0, -1)
	s.must(s.admin().CommitAllOffsets(s.ctx, "idle", offsets))
	harness.Eventually(t, "the group to go", func() bool {
		var listed []any
		s.API(t, "GET", "stream-groups", "", &listed)
		return len(listed) == 0
	})
}
