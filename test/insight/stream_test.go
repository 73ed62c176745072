package insight_test

import (
	"net/http"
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
	s.connect().declare(stream, amqp.Table{"x-queue-type": "stream"}).send(stream, 5)
	kafka, err := kgo.NewClient(kgo.SeedBrokers(s.Address("kafka")))
	must(s.t, err)
	defer kafka.Close()
	var offsets kadm.Offsets
	offsets.AddOffset(stream, 0, 2, -1)
	must(s.t, kadm.NewClient(kafka).CommitAllOffsets(s.t.Context(), group, offsets))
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
