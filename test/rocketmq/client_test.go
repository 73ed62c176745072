package rocketmq

import (
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	client "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	"github.com/weftmq/weft/test/harness"
)

// quick is a [rocketmq] table whose waits are short.
const quick = `[rocketmq]
delay_levels = "50ms 1s 100ms 300ms 600ms"
transaction_timeout = "100ms"
transaction_check_interval = "100ms"
transaction_checks = 10000
`

// site is how one test's clients reach a broker or a cell.
type site struct {
	*testing.T
	*harness.Weft
	names []string
	login primitive.Credentials
}

func options(config string) harness.Options {
	return harness.Options{Listen: []string{"rocketmq", "rocketmq_names", "kafka"}, Config: config}
}

func serve(t *testing.T, config string) site {
	t.Parallel()
	w := harness.Serve(t, options(config))
	return site{T: t, Weft: w, names: []string{w.Address("rocketmq_names")}}
}

func (s site) as(user, password string) site {
	s.login = primitive.Credentials{AccessKey: user, SecretKey: password}
	return s
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) equal(what string, got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Errorf("%s: got %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (s site) eventually(what string, condition func() bool) {
	s.Helper()
	harness.Eventually(s.T, what, condition)
}

func (s site) restart() {
	s.Kill()
	s.must(s.Start())
}

// ctl returns what `weft ctl` prints, without headings.
func (s site) ctl(args ...string) string {
	s.Helper()
	out, err := exec.CommandContext(s.Context(), harness.Binary(s.T), append([]string{"ctl", "-s", "--url", "http://guest:guest@" + s.HTTP}, args...)...).CombinedOutput()
	if err != nil {
		s.Fatalf("weft ctl %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// createTopic uses frames, since the Go client's admin does not look at the answer.
func (s site) createTopic(name string, queues int) {
	s.Helper()
	c := s.dial()
	c.succeed(updateTopic, fields{"topic": name, "readQueueNums": queues, "writeQueueNums": queues, "perm": 6}, nil)
	s.must(c.Close())
}

type startable interface {
	Start() error
	Shutdown() error
}

func (s site) start(c startable) {
	s.Helper()
	s.must(c.Start())
	s.Cleanup(func() { _ = c.Shutdown() })
}

// producerOptions has a message go to the queue that it names, or else to the first.
func (s site) producerOptions(more ...producer.Option) []producer.Option {
	return append([]producer.Option{
		producer.WithNameServer(s.names), producer.WithInstanceName(rand.Text()), producer.WithGroupName("senders"),
		producer.WithCredentials(s.login), producer.WithRetry(0), producer.WithQueueSelector(namedQueue{}),
	}, more...)
}

type namedQueue struct{}

func (namedQueue) Select(m *primitive.Message, all []*primitive.MessageQueue, _ string) *primitive.MessageQueue {
	if m.Queue == nil {
		return all[0]
	}
	return all[m.Queue.QueueId]
}

type sender struct {
	client.Producer
	site site
}

func (s site) producer(more ...producer.Option) sender {
	s.Helper()
	p, err := client.NewProducer(s.producerOptions(more...)...)
	s.must(err)
	s.start(p)
	return sender{p, s}
}

func (p sender) send(messages ...*primitive.Message) *primitive.SendResult {
	p.site.Helper()
	result, err := p.SendSync(p.site.Context(), messages...)
	p.site.must(err)
	p.site.equal("the status", result.Status, primitive.SendOK)
	return result
}

func text(topic, body string) *primitive.Message { return primitive.NewMessage(topic, []byte(body)) }

func inQueue(queue int, m *primitive.Message) *primitive.Message {
	m.Queue = &primitive.MessageQueue{QueueId: queue}
	return m
}

func with(m *primitive.Message, name, value string) *primitive.Message {
	m.WithProperty(name, value)
	return m
}

// subscription describes a push consumer, which unless it is told otherwise starts from the first message.
type subscription struct {
	group, topic string
	filter       consumer.MessageSelector
	handle       func(context.Context, *primitive.MessageExt) consumer.ConsumeResult
}

type delivery struct {
	*primitive.MessageExt
	at time.Time
}

// inbox is a push consumer with all that it has been given.
type inbox struct {
	client.PushConsumer
	site site
	mu   sync.Mutex
	got  []delivery
}

func (s site) consumerOptions(group string, more ...consumer.Option) []consumer.Option {
	return append([]consumer.Option{
		consumer.WithNameServer(s.names), consumer.WithInstance(rand.Text()), consumer.WithGroupName(group), consumer.WithCredentials(s.login),
		consumer.WithConsumerModel(consumer.Clustering), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset),
	}, more...)
}

func (s site) consume(group, topic string, more ...consumer.Option) *inbox {
	s.Helper()
	return s.subscribe(subscription{group: group, topic: topic}, more...)
}

func (s site) subscribe(to subscription, more ...consumer.Option) *inbox {
	s.Helper()
	c, err := client.NewPushConsumer(s.consumerOptions(to.group, more...)...)
	s.must(err)
	in := &inbox{PushConsumer: c, site: s}
	s.must(c.Subscribe(to.topic, to.filter, func(ctx context.Context, one ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		in.mu.Lock()
		in.got = append(in.got, delivery{one[0], time.Now()})
		in.mu.Unlock()
		if to.handle == nil {
			return consumer.ConsumeSuccess, nil
		}
		return to.handle(ctx, one[0]), nil
	}))
	s.start(c)
	return in
}

func (in *inbox) all() []delivery {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.got)
}

// await returns at least count messages, in the order in which they came.
func (in *inbox) await(count int) []delivery {
	in.site.Helper()
	in.site.eventually(fmt.Sprint(count, " messages"), func() bool { return len(in.all()) >= count })
	return in.all()
}

// expect waits for as many messages as there are bodies, and wants those in any order.
func (in *inbox) expect(bodies ...string) map[string]delivery {
	in.site.Helper()
	byBody, got := map[string]delivery{}, []string(nil)
	for _, d := range in.await(len(bodies)) {
		byBody[string(d.Body)], got = d, append(got, string(d.Body))
	}
	slices.Sort(got)
	if in.site.equal("the messages", got, slices.Sorted(slices.Values(bodies))); in.site.Failed() {
		in.site.FailNow()
	}
	return byBody
}
