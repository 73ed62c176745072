//go:build interop

package cell_test

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

// The nodes talk over loopback, so a leader that saw their addresses would let guest in.
func TestInteropARemoteClientOfAFollowerIsNotALoopbackOne(t *testing.T) {
	t.Parallel()
	const elsewhere = "10.0.0.7"
	if !harness.InNamespace(t, "link set lo up", "address add "+elsewhere+"/32 dev lo") {
		return
	}
	c := servePorts(t)
	remote := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(elsewhere)}}
	refusals := map[string]string{"AMQP 0-9-1": "(403)", "OpenWire": "password is invalid", "STOMP": "login refused", "STOMP in WebSocket": "login refused", "AMQP 1.0": "SASL", "AMQP 1.0 in WebSocket": "SASL"}
	for _, s := range speakers {
		c.insist(t, func(ctx context.Context, _, follower *harness.Node) error {
			if _, _, err := s.visit(ctx, c.ports[follower][s.listener], nil); err != nil {
				return err
			}
			socket, err := remote.DialContext(ctx, "tcp", c.ports[follower][s.listener])
			if err != nil {
				return err
			}
			defer func() { _ = socket.Close() }()
			if _, err = s.login(ctx, socket); err == nil {
				t.Fatalf("%s logged in as guest from %s", s.name, elsewhere)
			}
			return mentions(err, refusals[s.name])
		})
	}
	client := &http.Client{Transport: &http.Transport{DialContext: remote.DialContext}, Timeout: harness.Patience}
	c.insist(t, func(_ context.Context, leader, follower *harness.Node) (err error) {
		for _, n := range []*harness.Node{leader, follower} {
			err = errors.Join(err, mentions(getFrom(n, "/api/whoami"), "200 "),
				mentions(askHTTP(client, http.MethodGet, "http://"+n.HTTP+"/api/whoami"), "401 ", "localhost"))
		}
		return err
	})
}

//go:embed testdata/Sender.java
var senderSource string

func TestInteropActiveMQsClientIsToldWhyOrTriesTheNextNode(t *testing.T) {
	t.Parallel()
	java, err := harness.StartJava(t.TempDir(), "Sender", senderSource, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
	if err != nil {
		t.Fatal(err)
	}
	defer java.Kill()
	defer time.AfterFunc(6*harness.Patience, java.Kill).Stop()
	answers := bufio.NewScanner(java.Out)
	send := func(url string, want string) {
		t.Helper()
		_, _ = fmt.Fprintln(java.In, url)
		answers.Scan()
		if err := mentions(answers.Text(), want); err != nil {
			t.Fatalf("%s: %v", url, err)
		}
	}

	// A node whose cell never forms stands for one that is cut off.
	lone := harness.NewCell(t, 3, harness.Options{}).Nodes[0]
	port, err := harness.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(lone.Configure(harness.Options{Config: fmt.Sprintf("[[listener]]\nprotocol = 'openwire'\naddress = %q", port)}), lone.Start()); err != nil {
		t.Fatal(err)
	}
	c := servePorts(t)
	leader := c.Leader()
	send("tcp://"+port, "JMSException: "+strings.TrimSpace(strings.TrimPrefix(getFrom(lone, "/healthz"), "503 ")))

	failover := fmt.Sprintf("failover:(tcp://%s,tcp://%s)?randomize=false", port, c.ports[c.Others(leader)[0]]["auto"])
	send(failover, "sent, with no exception")
	leader.Kill()
	send(failover, "sent, with no exception")
}
