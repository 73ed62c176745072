package cell_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

// listed returns what the API says of the connection that has the socket's two addresses.
func listed(via *harness.Node, socket net.Conn) string {
	return getFrom(via, "/api/connections/"+url.PathEscape(fmt.Sprint(socket.LocalAddr(), " -> ", socket.RemoteAddr())))
}

func TestClientsOfAnyNodeReachTheLeader(t *testing.T) {
	t.Parallel()
	c := servePorts(t)
	body := strings.Repeat(rand.Text(), 12_000) // More than any buffer on the way.
	check := func(name string, attempt func(ctx context.Context, leader, follower *harness.Node) error) {
		t.Run(name, func(t *testing.T) { c.insist(t, attempt) })
	}
	talk := func(ctx context.Context, s speaker, n *harness.Node, listener string, secure *tls.Config, facts ...string) error {
		v, socket, err := s.visit(ctx, c.ports[n][listener], secure)
		if err != nil {
			return err
		}
		if got, err := v.echo(body); err != nil || got != body {
			return errors.Join(fmt.Errorf("%d of %d bytes came back through %s, or not the same", len(got), len(body), n.Name), err)
		}
		return mentions(listed(n, socket), facts...)
	}
	for _, s := range speakers {
		check(s.name+" with its own address", func(ctx context.Context, leader, follower *harness.Node) error {
			return errors.Join(talk(ctx, s, follower, s.listener, nil, `"ssl":false`), talk(ctx, s, leader, s.listener, nil, `"ssl":false`))
		})
		if s.listener != "auto" {
			continue
		}
		check(s.name+" with its own certificate", func(ctx context.Context, leader, follower *harness.Node) error {
			secure := c.showing(c.shared)
			facts := []string{`"ssl":true`, `"ssl_protocol":"tlsv1.2"`, `"ssl_cipher":"TLS_ECDHE_ECDSA`, `"peer_cert_subject":"` + secure.Certificates[0].Leaf.Subject.String()}
			return errors.Join(talk(ctx, s, follower, "secure", secure, facts...), talk(ctx, s, leader, "secure", secure, facts...))
		})
		check(s.name+" on a listener that the leader lacks", func(ctx context.Context, leader, follower *harness.Node) error {
			_, _, err := s.visit(ctx, c.ports[follower]["only-"+follower.Name], nil)
			return mentions(err, "only-"+follower.Name, "leader, "+leader.Name+", has no such listener")
		})
	}
	check("a certificate that only the follower trusts", func(ctx context.Context, _, follower *harness.Node) error {
		_, _, err := speakers[0].visit(ctx, c.ports[follower]["own-ca"], c.showing(c.own[follower]))
		return mentions(err, "does not accept the client's certificate")
	})
	check("a limit counts the clients of all nodes", func(ctx context.Context, leader, follower *harness.Node) error {
		if _, _, err := speakers[0].visit(ctx, c.ports[leader]["small"], nil); err != nil {
			return err
		}
		_, _, err := speakers[0].visit(ctx, c.ports[follower]["small"], nil)
		return mentions(err, "limit of 1 connections")
	})
	check("a place is free again when its client has gone", func(ctx context.Context, _, follower *harness.Node) error {
		_, _, err := speakers[0].visit(ctx, c.ports[follower]["small"], nil)
		return err
	})
	check("HTTP, with health and metrics from the node itself", func(_ context.Context, leader, follower *harness.Node) error {
		secure := &http.Client{Transport: &http.Transport{TLSClientConfig: c.showing(c.shared)}, Timeout: harness.Patience}
		defer secure.CloseIdleConnections()
		own := getFrom(follower, "/metrics")
		if strings.Contains(own, "weft_queues") {
			return errors.New("a follower has the broker's metrics")
		}
		return errors.Join(
			mentions(askHTTP(secure, http.MethodGet, "https://"+c.ports[follower]["https"]+"/api/vhosts/%2F"), "200 ", `"name":"/"`),
			mentions(getFrom(follower, "/healthz"), "200 ok"),
			mentions(own, "weft_cell_is_leader 0", "weft_cell_has_leader 1", "process_open_fds"),
			mentions(getFrom(leader, "/metrics"), "weft_cell_is_leader 1", "weft_queues "),
			mentions(askHTTP(patientClient, http.MethodPost, "http://"+follower.HTTP+"/api/network/drain"), "409 ", "cannot drain a cell"),
		)
	})
}

func TestAMinorityTellsEachClientWhy(t *testing.T) {
	t.Parallel()
	const why = "majority"
	c := servePorts(t)
	linked := harness.Serve(t, harness.Options{})
	var alone *harness.Node
	visits := map[string]visit{}
	c.insist(t, func(ctx context.Context, leader, _ *harness.Node) (err error) {
		before, _ := leader.Status()
		for _, s := range speakers {
			if s.listener == "auto" && err == nil {
				visits[s.name], _, err = s.visit(ctx, c.ports[leader]["auto"], nil)
			}
		}
		if after, _ := leader.Status(); after.Leader != leader.Name || after.Term != before.Term {
			return errors.New("the leader changed")
		}
		alone = leader
		return err
	})
	for _, n := range c.Others(alone) {
		n.Kill()
	}
	for name, v := range visits {
		if err := mentions(v.ended(), "no longer leads"); err != nil {
			t.Errorf("%s, which was connected: %v", name, err)
		}
	}

	harness.Eventually(t, "the node to know why", func() bool { return mentions(getFrom(alone, "/healthz"), "503 ", why) == nil })
	var asking sync.WaitGroup
	ask := func(name string, answer func() any, parts ...string) {
		asking.Go(func() {
			if err := mentions(answer(), append(parts, why)...); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	for _, s := range speakers {
		ask(s.name, func() any { _, _, err := s.visit(ctx, c.ports[alone][s.listener], nil); return err })
	}
	ask("the API", func() any { return getFrom(alone, "/api/overview") }, "503 ", `"error":"unavailable"`)
	if err := errors.Join(linked.Stop(), linked.Configure(harness.Options{Config: harness.LinkTo(alone.Weft)}), linked.Start()); err != nil {
		t.Error(err)
	}
	asking.Wait()
	harness.Eventually(t, "a link to be told why", func() bool { return strings.Contains(linked.Log(), why) })
	if err := errors.Join(mentions(getFrom(alone, "/metrics"), "weft_cell_has_leader 0"), mentions(alone.Log(), "cut off", "a client is refused")); err != nil {
		t.Error(err)
	}

	c.Start(c.Others(alone)[0])
	harness.Eventually(t, "the link to come up", func() bool { return strings.Contains(getFrom(alone, "/api/network"), `"up":true`) })
}
