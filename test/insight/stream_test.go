package insight_test

import (
	"net/http"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weftmq/weft/internal/insight"
	"github.com/weftmq/weft/test/harness"
)

// leaveGroupBehind makes a stream of five records, of which a Kafka group has read two.
func (s site) leaveGroupBehind(stream, group string) {
	s.t.Helper()
	s.connect().declare(stream, streamArguments).send(stream, 5)
	var offsets kadm.Offsets
	offsets.AddOffset(stream, 0, 2, -1)
	must(s.t, kadm.NewClient(s.connectKafka()).CommitAllOffsets(s.t.Context(), group, offsets))
}

func TestAStreamIsExplainedByItsGroups(t *testing.T) {
	t.Parallel()
	b := site{harness.Serve(t, harness.Options{Name: "b", Listen: []string{"kafka"}}), t, "guest"}
	a := serve(t, "a", linkTo(b))
	b.leaveGroupBehind("log", "auditors")
	b.connect().declare("q", nil).send("q", 1)
	expectText(t, a.awaitCauses("log", insight.GroupLag).Text, `group "auditors" is 3 records behind on b, and has no members`)
	await(a, "GET insight/destinations", func(l insight.List[insight.Destination]) bool { return l.Total == 1 && l.Items[0].Name == "q" })

	b.expectOutcome("POST "+queuePath("q")+`/move {"to":"log"}`, 1, 0, "")
	expectText(t, a.run("explain", "log"), "On b it is a stream, which keeps 6 records.")
	expectText(t, b.metrics(), `weft_stream_records{stream="log",vhost="/"} 6`, `weft_stream_group_lag{group="auditors",protocol="kafka",stream="log",vhost="/"} 4`)
	if status, body := b.try("POST " + queuePath("log") + `/move {"to":"q"}`); status != http.StatusBadRequest {
		t.Errorf("moving out of a stream: %d %s", status, body)
	}
}

func TestKafkasRecordsAreTraced(t *testing.T) {
	t.Parallel()
	b := site{harness.Serve(t, harness.Options{Name: "b", Listen: []string{"kafka"}}), t, "guest"}
	a := serve(t, "a", linkTo(b))
	awaitBrokers(2, a)
	record := func(stream, id string) *kgo.Record {
		return &kgo.Record{Topic: stream, Value: make([]byte, 100), Headers: []kgo.RecordHeader{{Key: "message-id", Value: []byte(id)}}}
	}

	t.Run("one of a compressed batch, to its group's commit and an AMQP consumer", func(t *testing.T) {
		a, b := a.in(t), b.in(t)
		c, trace := b.connect().declare("log", streamArguments), a.trace("/", `{"id":"wanted"}`)
		kafka := b.connectKafka(kgo.ClientID("till"), kgo.ConsumeTopics("log"), kgo.ProducerBatchCompression(kgo.GzipCompression()))
		must(t, kafka.ProduceSync(t.Context(), record("log", "other"), record("log", "wanted"), record("log", "other")).FirstErr())
		for got := 0; got < 3; {
			fetches := kafka.PollFetches(t.Context())
			must(t, fetches.Err())
			got += fetches.NumRecords()
		}
		for _, offset := range []int64{1, 3} {
			var offsets kadm.Offsets
			offsets.AddOffset("log", 0, offset, -1)
			must(t, kadm.NewClient(kafka).CommitAllOffsets(t.Context(), "auditors", offsets))
		}
		events := trace.until("acknowledged")
		expectStory(t, events, "b accepted log", "b routed log", "b delivered log", "b acknowledged log")
		expectText(t, events[0].Detail, "from till at ", "over Kafka")
		expectText(t, events[len(events)-1].Detail, `the kafka group "auditors"`, "offset 1 of partition 0")
		expectText(t, b.metrics(), "weft_messages_published_total 3\n", "weft_messages_delivered_total 3\n")

		must(t, c.Qos(1, 0, false))
		deliveries, err := c.Consume("log", "", false, false, false, false, amqp.Table{"x-stream-offset": int64(1)})
		must(t, err)
		must(t, next(t, deliveries).Ack(false))
		expectStory(t, trace.until("acknowledged"), "b delivered log", "b acknowledged log")
	})

	t.Run("in a transaction, only if it commits", func(t *testing.T) {
		a, b := a.in(t), b.in(t)
		b.connect().declare("ledger", streamArguments)
		kafka, trace := b.connectKafka(kgo.TransactionalID("clerk")), a.trace("/", `{"destination":"ledger"}`)
		for _, id := range []string{"aborted", "committed"} {
			must(t, kafka.BeginTransaction())
			must(t, kafka.ProduceSync(t.Context(), record("ledger", id)).FirstErr())
			must(t, kafka.EndTransaction(t.Context(), id == "committed"))
		}
		if events := trace.until("routed"); len(events) != 2 || events[0].Message != "committed" {
			t.Errorf("the steps are %+v", events)
		}
	})

	t.Run("a flood is counted, and not kept", func(t *testing.T) {
		const count = 5000
		a, b := a.in(t), b.in(t)
		b.connect().declare("flood", streamArguments)
		kafka := b.connectKafka(kgo.ManualFlushing())
		events, lost := a.traceFlood("flood", func() func() {
			for range count {
				kafka.Produce(t.Context(), record("flood", "drop"), nil)
			}
			return func() { must(t, kafka.Flush(t.Context())) }
		})
		if lost == 0 || len(events)+lost != 2*count || !slices.ContainsFunc(events, func(e insight.Event) bool { return e.Message == "drop" }) {
			t.Errorf("of %d steps, %d were shown and %d lost", 2*count, len(events), lost)
		}
	})
}
