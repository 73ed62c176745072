package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/weftmq/weft/internal/broker/retained"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/protocol/mqtt"
)

// sessionsSubject is that of the questions by which brokers hand MQTT sessions over.
const sessionsSubject = "mqtt"

func (p *parts) openMQTT(cfg config.Config) error {
	o := cfg.MQTT
	kept, err := retained.Open(p.store, o.RetainedBytes)
	if err != nil {
		return fmt.Errorf("reading the retained messages: %w", err)
	}
	p.onStop(quietly(kept.Close))
	p.network.ShareRetained(kept, rulesOf(cfg).Horizon())
	p.servers.mqtt, err = mqtt.Open(mqtt.Options{
		Broker: p.broker, Destinations: p.destinations, Retained: kept, Users: p.users, Logger: p.logger, Ask: p.askAboutSession,
		Parameter: p.globalParameter,
		VHost:     o.VHost, NoAnonymous: o.NoAnonymous, CertificateLogin: mqtt.NameFrom(o.CertificateLogin), MaxPacketBytes: cfg.Limits.MessageBytes,
		MaxSessions: o.Sessions, InFlight: o.InFlight, MaxSessionExpiry: o.SessionExpiry, MaxKeepAlive: o.KeepAlive,
	})
	if err != nil {
		return fmt.Errorf("starting MQTT: %w", err)
	}
	p.addFeeder(p.servers.mqtt.Close)
	p.network.Respond(sessionsSubject, func(_ context.Context, scope network.Scope, question []byte) ([]byte, error) {
		if scope.Queue != "" { // The links have then checked only the right to read.
			return nil, errors.New("a question about a session concerns a whole virtual host")
		}
		return p.servers.mqtt.Answer(scope.VHost, question)
	})
	return nil
}

func (p *parts) globalParameter(name string) []byte {
	parameter, _ := p.catalog.GlobalParameter(name)
	return parameter.Value
}

func (p *parts) askAboutSession(vhost string, question []byte) (answers [][]byte, all bool) {
	all = true
	for _, a := range p.network.Ask(context.Background(), sessionsSubject, network.Scope{VHost: vhost}, question) {
		if a.Err == nil {
			answers = append(answers, a.Body)
		} else if !errors.Is(a.Err, network.ErrUnreachable) && !errors.Is(a.Err, network.ErrTooOld) {
			all = false
		}
	}
	return answers, all
}

func mqttListener(l config.Listener) mqtt.Listener {
	return mqtt.Listener{Shared: l.Protocol != config.MQTT, Verifies: l.TLS != nil && l.TLS.CAPEM != ""}
}
