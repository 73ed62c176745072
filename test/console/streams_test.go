//go:build interop

package console_test

import (
	"context"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weftmq/weft/test/harness"
)

func TestAKafkaGroupsLagIsShown(t *testing.T) {
	t.Parallel()
	const clientID = "<img src=x onerror=alert(1)>"
	w := harness.Serve(t, harness.Options{Listen: []string{"kafka"}})
	b := visitAsGuest(t, w.HTTP)
	b.do("addStream", nil)

	client, err := kgo.NewClient(kgo.SeedBrokers(w.Address("kafka")), kgo.ClientID(clientID), kgo.DefaultProduceTopic("clicks"),
		kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("clicks"), kgo.DisableAutoCommit())
	must(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	for range 8 {
		must(t, client.ProduceSync(ctx, kgo.StringRecord("click")).FirstErr())
	}
	first := client.PollRecords(ctx, 1)
	must(t, first.Err())
	must(t, client.CommitRecords(ctx, first.Records()...))
	group := with{"group": "billing", "lag": "7", "client": clientID}
	b.do("seeLag", group)

	client.LeaveGroup()
	b.do("deleteGroupAndStream", group)
}
