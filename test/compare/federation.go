package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/weftmq/weft/test/harness"
)

// federatedExchange exists on both sites from the start.
const federatedExchange = "amq.direct"

// site is one end of a federation.
type site struct {
	broker
	http string
}

// federation publishes upstream and consumes downstream of a federated exchange,
// in on-confirm. Both queues on the way are synced before they confirm.
func (l *lab) federation(ctx context.Context) ([]line, error) {
	weft, err := federate(ctx, "weft", l.weftSite)
	if err != nil {
		return nil, err
	}
	peer, err := federate(ctx, "rabbitmq", l.rabbitMQSite)
	if err != nil {
		return nil, err
	}
	o := l.durableWorkload()
	o.Exchange = federatedExchange
	ours, theirs, err := l.alternate(ctx, o, weft, peer)
	return speedLines("Durable over two federated sites", ours, theirs, target{}, ratioAtLeast(3, 1), err)
}

func (l *lab) weftSite(name string) (site, error) {
	w, err := l.startWeft(name, "")
	if err != nil {
		return site{}, err
	}
	return site{broker{&w.Process, "Weft", w.URL()}, w.HTTP}, nil
}

func (l *lab) rabbitMQSite(name string) (site, error) {
	r, err := harness.StartRabbitMQ(l.brokerDir(name), "rabbitmq_federation")
	if err != nil {
		return site{}, err
	}
	l.closers = append(l.closers, r.Close)
	return site{broker{&r.Process, "RabbitMQ", r.URL()}, r.HTTP}, l.noteRabbitMQVersion(r.URL())
}

func federate(ctx context.Context, name string, start func(string) (site, error)) (contender, error) {
	up, err := start(name + "-up")
	if err != nil {
		return contender{}, err
	}
	down, err := start(name + "-down")
	if err != nil {
		return contender{}, err
	}
	for _, setting := range [][2]string{
		{"global-parameters/cluster_name", `{"value": "down"}`},
		{"parameters/federation-upstream/%2F/up", fmt.Sprintf(`{"value": {"uri": %q, "queue-type": "quorum"}}`, up.url+"%2F")},
		{"policies/%2F/federate", fmt.Sprintf(`{"pattern": %q, "apply-to": "exchanges", "definition": {"federation-upstream": "up"}}`, federatedExchange)},
	} {
		if err := down.put(ctx, setting[0], setting[1]); err != nil {
			return contender{}, fmt.Errorf("%s: %w", down.name, err)
		}
	}
	return contender{name: "two " + up.name + " sites", url: up.url, consumerURL: down.url, cpu: func() (time.Duration, error) {
		upstream, upErr := up.CPU()
		downstream, downErr := down.CPU()
		return upstream + downstream, errors.Join(upErr, downErr)
	}}, nil
}

func (s site) put(ctx context.Context, path, body string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, "http://"+s.http+"/api/"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.SetBasicAuth("guest", "guest")
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("PUT %s: %s", path, response.Status)
	}
	return errors.Join(err, response.Body.Close())
}
