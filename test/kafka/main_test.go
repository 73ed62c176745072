package kafka

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) {
	if address := os.Getenv(workerVariable); address != "" {
		fmt.Fprintln(os.Stderr, transform(address))
		os.Exit(1)
	}
	_ = flag.Set("test.parallel", "6") // These tests mostly wait.
	os.Exit(harness.Main(m))
}

func options(config string) harness.Options {
	return harness.Options{Listen: []string{"kafka", "stomp"}, Config: config}
}

// site is a broker as one test uses it.
type site struct {
	*harness.Weft
	t   *testing.T
	ctx context.Context
}

func at(t *testing.T, w *harness.Weft) site {
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	t.Cleanup(cancel)
	return site{w, t, ctx}
}

func shared(t *testing.T) site {
	t.Parallel()
	return at(t, harness.Shared(t, options("")))
}

func own(t *testing.T, config string) site {
	t.Parallel()
	return at(t, harness.Serve(t, options(config)))
}

func (s site) crash() {
	s.Kill()
	s.must(s.Start())
}

func (s site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s site) refused(err, want error) {
	s.t.Helper()
	if !errors.Is(err, want) {
		s.t.Fatalf("got %v, want %v", err, want)
	}
}

func (s site) want(got any, want string) {
	s.t.Helper()
	if fmt.Sprint(got) != want {
		s.t.Fatalf("got %v, want %s", got, want)
	}
}

// hurried shortens only a client's waits after a failure.
var hurried = []kgo.Opt{kgo.MetadataMinAge(20 * time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond })}

func (s site) client(opts ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	c, err := kgo.NewClient(append(opts, kgo.SeedBrokers(s.Address("kafka")))...)
	s.must(err)
	s.t.Cleanup(c.Close)
	return c
}

func (s site) admin(opts ...kgo.Opt) *kadm.Client { return kadm.NewClient(s.client(opts...)) }

var lastName atomic.Int32

func unique(prefix string) string { return fmt.Sprint(prefix, lastName.Add(1)) }

// topic creates one. settings are names and values in turn.
func (s site) topic(name string, partitions int32, settings ...string) string {
	s.t.Helper()
	config := map[string]*string{}
	for i := 0; i < len(settings); i += 2 {
		config[settings[i]] = &settings[i+1]
	}
	_, err := s.admin().CreateTopic(s.ctx, partitions, -1, config, name)
	s.must(err)
	return name
}

func (s site) produce(c *kgo.Client, topic string, values ...string) error {
	var all []*kgo.Record
	for _, value := range values {
		all = append(all, &kgo.Record{Topic: topic, Value: []byte(value)})
	}
	return c.ProduceSync(s.ctx, all...).FirstErr()
}

// take waits for count records.
func (s site) take(c *kgo.Client, count int) (all []*kgo.Record) {
	s.t.Helper()
	for len(all) < count {
		fetched := c.PollRecords(s.ctx, count-len(all))
		if err := fetched.Err(); err != nil {
			s.t.Fatalf("after %d records of %d: %v", len(all), count, err)
		}
		all = append(all, fetched.Records()...)
	}
	return all
}

// read returns a topic's first committed records.
func (s site) read(topic string, count int) []*kgo.Record {
	s.t.Helper()
	return s.take(s.client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted())), count)
}

func values(all []*kgo.Record) (texts []string) {
	for _, r := range all {
		texts = append(texts, string(r.Value))
	}
	return texts
}

func numbers(count int) (texts []string) {
	for i := range count {
		texts = append(texts, fmt.Sprint(i))
	}
	return texts
}

// stored returns how many offsets a stream spans.
func (s site) stored(topic string) int {
	var stream struct{ Messages int }
	s.API(s.t, "GET", "streams/%2F/"+topic, "", &stream)
	return stream.Messages
}
