package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

const (
	listedQueues = 10_000
	// statisticsDelay lets RabbitMQ collect every queue's figures, so both brokers list them.
	statisticsDelay = 15 * time.Second
)

func (l *lab) listing(ctx context.Context) ([]line, error) {
	w, err := l.startWeft("weft", "")
	if err != nil {
		return nil, err
	}
	weft, err := l.timeListing(ctx, "Weft", w.URL(), w.HTTP)
	if err != nil {
		return nil, err
	}
	w.Kill()
	r, err := harness.StartRabbitMQ(l.brokerDir("rabbitmq"), "rabbitmq_management")
	if err != nil {
		return nil, err
	}
	l.closers = append(l.closers, r.Close)
	other, err := l.timeListing(ctx, "RabbitMQ", r.URL(), r.HTTP)
	if err != nil {
		return nil, err
	}
	work := fmt.Sprintf("Listing %s queues over HTTP", humanize.Comma(listedQueues))
	return []line{{work: work, figure: "time to the last byte", unit: "ms", weft: weft, other: other, target: ratioAtMost(1, 5)}}, nil
}

func (l *lab) timeListing(ctx context.Context, name, url, httpAddress string) (milliseconds float64, err error) {
	conn, err := amqp.Dial(url)
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close() }()
	if conn.Properties["product"] == "RabbitMQ" {
		l.notePeer("RabbitMQ", conn.Properties["version"])
	}
	ch, err := conn.Channel()
	for i := 0; i < listedQueues && err == nil && ctx.Err() == nil; i++ {
		_, err = ch.QueueDeclare(fmt.Sprint("listed-", i), true, false, false, false, nil)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	time.Sleep(statisticsDelay)
	var times []float64
	for range l.rounds {
		took, err := listQueues(ctx, httpAddress)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", name, err)
		}
		log.Printf("%s: %v", name, took)
		times = append(times, took.Seconds()*1000)
	}
	return median(times), nil
}

func listQueues(ctx context.Context, address string) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://guest:guest@"+address+"/api/queues", nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Accept-Encoding", "identity") // Neither broker spends time on compression.
	began := time.Now()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	took := time.Since(began)
	var queues []struct{}
	if err == nil && (json.Unmarshal(text, &queues) != nil || len(queues) != listedQueues) {
		err = fmt.Errorf("the answer has status %d and %d queues", response.StatusCode, len(queues))
	}
	return took, err
}
