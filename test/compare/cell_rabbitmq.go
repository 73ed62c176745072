package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/test/harness"
)

func (l *lab) cellLeader(ctx context.Context) ([]line, error) {
	weft, peer, err := l.besideRabbitMQCluster(ctx, false)
	return speedLines("Durable on three nodes", weft, peer, ratioAtMost(1, 5), ratioAtLeast(3, 1), err)
}

func (l *lab) cellFollower(ctx context.Context) ([]line, error) {
	weft, peer, err := l.besideRabbitMQCluster(ctx, true)
	return speedLines("Durable on three nodes, through a follower", weft, peer, target{}, target{}, err)
}

func (l *lab) besideRabbitMQCluster(ctx context.Context, onFollower bool) (weft, rabbitMQ speed, _ error) {
	cluster, err := harness.StartRabbitMQCluster(l.brokerDir("rabbitmq"), cellSize)
	if err != nil {
		return speed{}, speed{}, err
	}
	l.closers = append(l.closers, cluster.Close)
	if err := l.noteRabbitMQVersion(cluster.Nodes[0].URL()); err != nil {
		return speed{}, speed{}, err
	}
	c, err := l.startCell(ctx)
	if err != nil {
		return speed{}, speed{}, err
	}
	peer := contender{name: "RabbitMQ cluster", cpu: totalCPU(cluster.Nodes), run: func(ctx context.Context, o bench.Options) (bench.Result, error) {
		return runOnQuorumQueue(ctx, o, cluster, onFollower)
	}}
	return l.alternate(ctx, l.durableWorkload(), c.contender(onFollower), peer)
}

// runOnQuorumQueue fails unless the queue has a member on every node, and the same leader before and after.
func runOnQuorumQueue(ctx context.Context, o bench.Options, cluster *harness.RabbitMQCluster, onFollower bool) (result bench.Result, err error) {
	o.Queue = "compare-" + rand.Text()
	remove, err := declareQueue(cluster.Nodes[0].URL(), o.Queue, o.QueueType)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, remove()) }()
	var leader *harness.RabbitMQ
	var followers []*harness.RabbitMQ
	locate := func(ctx context.Context) (err error) {
		leader, followers, err = cluster.QuorumQueue(ctx, o.Queue)
		if err == nil && (leader == nil || len(followers) != cellSize-1) {
			err = fmt.Errorf("the quorum queue lacks a leader or followers, of which it has %d", len(followers))
		}
		return err
	}
	if err := eventually(ctx, clusterPause, locate); err != nil {
		return result, err
	}
	if o.URL = leader.URL(); onFollower {
		o.URL = followers[0].URL()
	}
	first := leader
	if result, err = bench.Run(ctx, o); err != nil {
		return result, err
	}
	if err = locate(ctx); err == nil && leader != first {
		err = errors.New("the quorum queue changed its leader while it was measured")
	}
	return result, err
}
