package kafka

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/test/harness"
)

// workerVariable makes the test's program the client that is killed.
const workerVariable = "WEFT_TEST_TRANSFORM"

// transform copies topic in to topic out, in transactions, until something fails.
func transform(address string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*harness.Patience)
	defer cancel()
	session, err := kgo.NewGroupTransactSession(append(hurried,
		kgo.SeedBrokers(address), kgo.TransactionalID("copier"), kgo.ConsumerGroup("copiers"), kgo.InstanceID("copier"),
		kgo.ConsumeTopics("in"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DefaultProduceTopic("out"))...)
	if err == nil {
		_, _, err = session.Client().ProducerID(ctx) // It aborts what the last one left open, which holds back the offsets.
	}
	for err == nil && ctx.Err() == nil {
		fetched := session.PollRecords(ctx, 7)
		if err = session.Begin(); err != nil {
			break
		}
		var copies []*kgo.Record
		for _, r := range fetched.Records() {
			copies = append(copies, &kgo.Record{Key: r.Key, Value: append([]byte("copy of "), r.Value...)})
		}
		_, err = session.End(ctx, session.ProduceSync(ctx, copies...).FirstErr() == nil)
	}
	return errors.Join(err, ctx.Err())
}

// worker runs transform in a process, and again whenever that has ended.
type worker struct {
	site
	process *os.Process
	ended   chan struct{}
}

func (w *worker) keepRunning() {
	if w.process != nil {
		select {
		case <-w.ended:
		default:
			return
		}
	}
	cmd, ended := exec.CommandContext(w.ctx, os.Args[0]), make(chan struct{})
	cmd.Env = append(os.Environ(), workerVariable+"="+w.Address("kafka"))
	w.must(cmd.Start())
	w.process, w.ended = cmd.Process, ended
	go func() { _ = cmd.Wait(); close(ended) }()
}

func (w *worker) kill() {
	_ = w.process.Kill() // It may have ended.
	<-w.ended
}

func TestATransactionalLoopCopiesEachRecordOnceThroughKills(t *testing.T) {
	const rounds, step = 8, 150
	s := own(t, "")
	s.topic("in", 3)
	s.topic("out", 3)
	producer, w := s.client(hurried...), &worker{site: s}
	var want []string
	for round := range rounds {
		var all []*kgo.Record
		for i := range step {
			value := fmt.Sprint(round*step + i)
			all, want = append(all, &kgo.Record{Topic: "in", Key: []byte(value), Value: []byte(value)}), append(want, "copy of "+value)
		}
		s.must(producer.ProduceSync(s.ctx, all...).FirstErr())
		before := s.stored("out")
		harness.Eventually(t, "some copies", func() bool { w.keepRunning(); return s.stored("out") > before })
		if round%3 != 0 {
			s.crash()
		}
		if round%3 != 1 {
			w.kill()
		}
	}
	harness.Eventually(t, "the group to catch up", func() bool {
		w.keepRunning()
		var group struct{ Offsets []struct{ Offset int } }
		s.API(t, "GET", "stream-groups/%2F/copiers", "", &group)
		done := 0
		for _, o := range group.Offsets {
			done += o.Offset
		}
		return done == len(want)
	})
	w.kill()

	// A last record in each partition shows that nothing else is committed.
	ender := s.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.TransactionalID("copier"))
	s.must(ender.BeginTransaction())
	for partition := range int32(3) {
		s.must(ender.ProduceSync(s.ctx, &kgo.Record{Topic: "out", Partition: partition, Value: []byte("end")}).FirstErr())
		want = append(want, "end")
	}
	s.must(ender.EndTransaction(s.ctx, kgo.TryCommit))
	s.want(slices.Sorted(slices.Values(values(s.read("out", len(want))))), fmt.Sprint(slices.Sorted(slices.Values(want))))
}

func TestANewProducerFencesTheOldAndAbortsItsRecords(t *testing.T) {
	s := shared(t)
	topic, id := s.topic(unique("log"), 1), kgo.TransactionalID(unique("writer"))
	old, next := s.client(id), s.client(id)
	s.must(errors.Join(old.BeginTransaction(), s.produce(old, topic, "aborted")))
	s.must(errors.Join(next.BeginTransaction(), s.produce(next, topic, "committed"), next.EndTransaction(s.ctx, kgo.TryCommit)))
	s.refused(old.EndTransaction(s.ctx, kgo.TryCommit), kerr.ProducerFenced)
	s.want(values(s.read(topic, 1)), "[committed]")
	s.want(values(s.take(s.client(kgo.ConsumeTopics(topic)), 2)), "[aborted committed]")
}

// produceThrough sends numbers, many at a time, while each fault is made in turn. Each must be stored once, in order.
func (s site) produceThrough(topic string, faults ...func()) {
	s.t.Helper()
	var acknowledged atomic.Int64
	c := s.client(append(hurried, kgo.MaxBufferedRecords(200), kgo.ProducerLinger(0))...)
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	sent := make(chan int, 1)
	go func() {
		count := 0
		for ; ctx.Err() == nil; count++ {
			c.Produce(s.ctx, &kgo.Record{Topic: topic, Value: []byte(strconv.Itoa(count))}, func(_ *kgo.Record, err error) {
				if err == nil {
					acknowledged.Add(1)
				}
			})
		}
		sent <- count
	}()
	for _, fault := range append(faults, stop) {
		before := acknowledged.Load()
		harness.Eventually(s.t, "acknowledgements", func() bool { return acknowledged.Load() > before+400 })
		fault()
	}
	count := <-sent
	s.must(c.Flush(s.ctx))
	s.want([]int{int(acknowledged.Load()), s.stored(topic)}, fmt.Sprint([]int{count, count}))
	if !slices.Equal(values(s.read(topic, count)), numbers(count)) {
		s.t.Fatal("the records are not those that were sent, in order")
	}
}

func TestRetriesAreStoredOnceThroughCrashes(t *testing.T) {
	s := own(t, "")
	s.produceThrough(s.topic("log", 1), s.crash, s.crash, s.crash)
}

func TestClientsFollowACellsLeader(t *testing.T) {
	t.Parallel()
	cell := harness.ServeCell(t, 3, options(""))
	first := cell.Leader()
	s := at(t, cell.Others(first)[0].Weft)
	admin := s.admin(append(hurried, kgo.MetadataMaxAge(20*time.Millisecond))...)
	awaitLeader := func(leader *harness.Node, reachable int) {
		harness.Eventually(t, "the metadata to name node "+leader.Name, func() bool {
			m, err := admin.Metadata(s.ctx, "log")
			p := m.Topics["log"].Partitions[0]
			return err == nil && len(p.Replicas) == 3 && len(p.ISR) == reachable && slices.ContainsFunc(m.Brokers, func(b kgo.BrokerMetadata) bool {
				return b.NodeID == p.Leader && fmt.Sprint(b.Host, ":", b.Port) == leader.Weft.Address("kafka")
			})
		})
	}
	_, err := admin.CreateTopic(s.ctx, 1, 3, map[string]*string{"min.insync.replicas": new("2")}, "log")
	s.must(err)
	awaitLeader(first, 3)

	writer := s.client(append(hurried, kgo.TransactionalID("writer"))...)
	s.must(s.produce(s.client(), s.topic("other", 1), "a", "b"))
	m := s.join("readers", "other")
	s.must(m.CommitRecords(s.ctx, s.take(m.Client, 2)...))
	s.must(errors.Join(writer.BeginTransaction(), s.produce(writer, "other", "c")))
	var listed []string
	for _, shard := range m.RequestSharded(s.ctx, new(kmsg.ListGroupsRequest)) {
		s.must(shard.Err)
		for _, g := range shard.Resp.(*kmsg.ListGroupsResponse).Groups {
			listed = append(listed, g.Group)
		}
	}
	s.want(listed, "[readers]")

	s.produceThrough("log", first.Kill)
	awaitLeader(cell.Leader(), 2)
	s.must(errors.Join(s.produce(writer, "other", "d"), writer.EndTransaction(s.ctx, kgo.TryCommit)))
	s.want(values(s.read("other", 4)), "[a b c d]")
	offsets, err := admin.FetchOffsets(s.ctx, "readers")
	s.want(fmt.Sprint(offsets["other"][0].At, err), "2 <nil>")
	var got []string
	harness.Eventually(t, "the member to go on", func() bool {
		got = append(got, values(m.PollFetches(s.ctx).Records())...)
		return len(got) >= 2
	})
	s.want(strings.Join(got, ""), "cd")
}
