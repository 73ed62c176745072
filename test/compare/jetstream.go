package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/test/harness"
)

// jetStreamCluster is running NATS servers, and a connection that manages them and carries no load.
type jetStreamCluster struct {
	servers []*harness.NATS
	api     jetstream.JetStream
}

func (l *lab) cellJetStream(ctx context.Context) ([]line, error) {
	cluster, err := l.startJetStream(ctx)
	if err != nil {
		return nil, err
	}
	c, err := l.startCell(ctx)
	if err != nil {
		return nil, err
	}
	other := contender{name: "JetStream", cpu: totalCPU(cluster.servers), run: cluster.run}
	weft, peer, err := l.alternate(ctx, l.durableWorkload(), c.contender(false), other)
	lines, err := speedLines("Durable on three nodes", weft, peer, target{}, target{}, err)
	return beside("JetStream, synced", lines), err
}

func (l *lab) startJetStream(ctx context.Context) (c jetStreamCluster, err error) {
	if c.servers, err = harness.NewNATSCluster(l.brokerDir("nats"), cellSize, "always"); err != nil {
		return c, err
	}
	for _, s := range c.servers {
		l.closers = append(l.closers, s.Kill)
		if err := s.Start(); err != nil {
			return c, err
		}
	}
	conn, err := nats.Connect(c.servers[0].URL(), nats.NoReconnect(), nats.Timeout(l.workload.Patience))
	if err != nil {
		return c, err
	}
	l.closers = append(l.closers, conn.Close)
	l.notePeer("NATS", conn.ConnectedServerVersion())
	if c.api, err = jetstream.New(conn); err != nil {
		return c, err
	}
	return c, eventually(ctx, clusterPause, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, time.Second) // Until they have elected a leader, the servers do not answer.
		defer cancel()
		_, err := c.api.AccountInfo(ctx)
		return err
	})
}

// run is one round, on a stream of its own, with each client on the leader of what it uses.
func (c jetStreamCluster) run(ctx context.Context, o bench.Options) (result bench.Result, err error) {
	name := "compare-" + rand.Text()
	var stream jetstream.Stream
	var consumer jetstream.PushConsumer
	if err := eventually(ctx, clusterPause, func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, o.Patience)
		defer cancel()
		// The default retention keeps what is acknowledged, and so does less work than a queue.
		stream, err = c.api.CreateStream(ctx, jetstream.StreamConfig{
			Name: name, Storage: jetstream.FileStorage, Replicas: cellSize, AllowBatchPublish: true,
		})
		if err != nil {
			return err
		}
		consumer, err = stream.CreatePushConsumer(ctx, jetstream.ConsumerConfig{
			Durable: name, DeliverSubject: name + ".deliver", AckPolicy: jetstream.AckAllPolicy, AckWait: clusterPatience,
			MaxAckPending: o.InFlight + jetStreamAckEvery,
		})
		return err
	}); err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, c.api.DeleteStream(context.WithoutCancel(ctx), name)) }()
	var streamLeader, consumerLeader *harness.NATS
	if err := eventually(ctx, clusterPause, func(ctx context.Context) error {
		streamInfo, streamErr := stream.Info(ctx)
		consumerInfo, consumerErr := consumer.Info(ctx)
		if err := errors.Join(streamErr, consumerErr); err != nil {
			return err
		}
		streamLeader, streamErr = c.leader(streamInfo.Cluster)
		consumerLeader, consumerErr = c.leader(consumerInfo.Cluster)
		if err := errors.Join(streamErr, consumerErr); err != nil || streamLeader == consumerLeader {
			return err
		}
		return errors.Join(errors.New("the stream and its consumer have different leaders"), c.moveConsumer(name, streamLeader, o.Patience))
	}); err != nil {
		return result, err
	}
	return runJetStream(ctx, o, streamLeader.URL(), name, true)
}

// leader fails unless every server holds a current replica.
func (c jetStreamCluster) leader(group *jetstream.ClusterInfo) (*harness.NATS, error) {
	if group == nil || len(group.Replicas) != cellSize-1 || slices.ContainsFunc(group.Replicas, func(p *jetstream.PeerInfo) bool { return !p.Current }) {
		return nil, errors.New("not every server holds a current replica")
	}
	i := slices.IndexFunc(c.servers, func(s *harness.NATS) bool { return s.Name == group.Leader })
	if i < 0 {
		return nil, errors.New("no server leads")
	}
	return c.servers[i], nil
}

// moveConsumer asks that the consumer be led by that server. nats.go has no call for it.
func (c jetStreamCluster) moveConsumer(name string, to *harness.NATS, patience time.Duration) error {
	_, err := c.api.Conn().Request("$JS.API.CONSUMER.LEADER.STEPDOWN."+name+"."+name, fmt.Appendf(nil, `{"placement": {"preferred": %q}}`, to.Name), patience)
	return err
}
