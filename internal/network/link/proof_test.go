package link

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/transport"
)

var clusterLogin = Credentials{"the cluster user", password}

func (b *broker) inCluster() *broker {
	b.SetSecrets(Secrets{Cluster: clusterLogin, Passwords: map[string]string{"hub": password, "app": password}})
	return b
}

func proving(t Target, login Login, c Credentials) Target {
	t.Trust.Login, t.User, t.Password = login, c.User, c.Password
	return t
}

func TestProvedLogin(t *testing.T) {
	for _, tc := range []struct {
		name    string
		login   Login
		with    Credentials
		refusal string
	}{
		{"the cluster's", ProveCluster, clusterLogin, ""},
		{"a wrong cluster password", ProveCluster, Credentials{clusterLogin.User, "guess"}, "cluster password"},
		{"a wrong cluster user", ProveCluster, Credentials{"other", password}, "cluster user"},
		{"a user's", ProveUser, Credentials{"hub", password}, ""},
		{"a user's wrong password", ProveUser, Credentials{"hub", "guess"}, "user or password is wrong"},
		{"an unknown user with no password", ProveUser, Credentials{"nobody", ""}, "user or password is wrong"},
		{"a user who may not link", ProveUser, Credentials{"app", password}, "lacks the tag"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			a, b := newBroker(t, 1), newBroker(t, 2).inCluster()
			a.SetTargets([]Target{proving(b.listen(t), tc.login, tc.with)})
			if tc.refusal != "" {
				wantText(t, await(t, a.failed), tc.refusal)
				await(t, a.failed)
				if len(a.opened)+len(b.opened) > 0 {
					t.Error("a link was opened")
				}
				return
			}
			near, far := await(t, a.opened), await(t, b.opened)
			near.send("there")
			far.expect(t, "there")
			far.send("and back")
			near.expect(t, "and back")
			if (far.User == nil) != (tc.login == ProveCluster) {
				t.Errorf("the link has the rights of %v", far.User)
			}
		})
	}
}

func TestWrongPasswordIsSaidOnBothBrokersWithoutAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBroker(t, 2).inCluster()
		a := newBroker(t, 1, overPipe(b.servePipe))
		a.SetTargets([]Target{proving(pipeTarget, ProveCluster, Credentials{clusterLogin.User, "guess"})})
		time.Sleep(3 * time.Minute)
		for _, each := range []*broker{a, b} {
			log := []byte(each.log.String())
			if said := bytes.Count(log, []byte("cluster password")); said == 0 || bytes.Count(log, []byte("\n")) > 6 {
				t.Errorf("after %d attempts:\n%s", len(a.failed), log)
			}
		}
	})
}

// standBetween is a false broker that ends TLS on both sides, and passes on all
// that is said inside. It reports what it has read from the dialler.
func standBetween(t *testing.T, genuine *broker, heard chan<- []byte) func(net.Conn) {
	return func(near net.Conn) {
		var seen bytes.Buffer
		far, end := net.Pipe()
		go func() { defer abort(end); genuine.servePipe(end) }()
		defer abort(far)
		_, _ = io.CopyN(far, near, int64(len(transport.Opening{})))
		_, _ = io.CopyN(near, far, int64(len(transport.Opening{})))
		var h hello
		_ = readHandshake(io.TeeReader(near, &seen), &h)
		a, _ := ask(far, h)
		_ = writeHandshake(near, a)
		config, err := throwawayTLS()
		if err != nil {
			t.Error(err)
		}
		inner, onward := tls.Server(near, config), tls.Client(far, unverifiedTLS())
		go func() { _, _ = io.Copy(inner, onward) }()
		_, _ = io.Copy(onward, io.TeeReader(inner, &seen))
		heard <- seen.Bytes()
	}
}

func TestProofCannotBePassedOnAndShowsNothing(t *testing.T) {
	b, heard := newBroker(t, 2).inCluster(), make(chan []byte, 1)
	a := newBroker(t, 1, overPipe(standBetween(t, b, heard)))
	if _, err := a.Probe(t.Context(), proving(pipeTarget, ProveCluster, clusterLogin)); !errors.Is(err, ErrWrongLogin) {
		t.Fatalf("got %v", err)
	}
	seen := await(t, heard)
	wantText(t, string(seen), `"share"`)
	for _, secret := range []string{password, clusterLogin.User, a.opts.Name, a.process, `"proof"`} {
		if bytes.Contains(seen, []byte(secret)) {
			t.Errorf("the false broker has read %q in %q", secret, seen)
		}
	}
}

func TestExchangeRefusesTricks(t *testing.T) {
	start := func(channel string) *exchange {
		x, err := newExchange("user", password, []byte(channel))
		must(t, err)
		return x
	}
	x := start("channel")
	for name, share := range map[string][]byte{"none": nil, "the identity": make([]byte, 32), "no element": bytes.Repeat([]byte{0xff}, 32), "too long": append(x.share, 0)} {
		if _, _, err := x.proofs(share, true); !errors.Is(err, errBadShare) {
			t.Errorf("%s as a share: %v", name, err)
		}
	}
	if own, expected, _ := x.proofs(x.share, false); bytes.Equal(own, expected) {
		t.Error("a proof can be sent back")
	}
	for channel, agree := range map[string]bool{"channel": true, "another": false} {
		y := start(channel)
		shown, _, _ := x.proofs(y.share, true)
		if _, expected, _ := y.proofs(x.share, false); bytes.Equal(shown, expected) != agree {
			t.Errorf("over %q: want agreement %v", channel, agree)
		}
	}
}

func TestPublicClusterLoginWorksOnlyOverLoopback(t *testing.T) {
	public := Secrets{Cluster: clusterLogin, ClusterIsPublic: true}
	b := newBroker(t, 2)
	b.SetSecrets(public)
	if _, err := newBroker(t, 1).Probe(t.Context(), proving(b.listen(t), ProveCluster, clusterLogin)); err != nil {
		t.Error(err)
	}
	_, err := newBroker(t, 1, overPipe(b.servePipe)).Probe(t.Context(), proving(pipeTarget, ProveCluster, clusterLogin))
	if !errors.Is(err, ErrWrongLogin) || len(b.opened) > 0 {
		t.Errorf("got %v, and %d links from probes", err, len(b.opened))
	}
}

func TestCopyIsToldFromARestart(t *testing.T) {
	for _, tc := range []struct {
		name                   string
		firstIsAlive, copyLast bool
	}{
		{name: "a copy comes to a neighbour", firstIsAlive: true, copyLast: true},
		{name: "the original comes to a neighbour of its copy", firstIsAlive: true},
		{name: "a restart after a power cut", copyLast: true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				neighbour := newBroker(t, 1)
				earlier := newBroker(t, 2, overPipe(neighbour.servePipe))
				time.Sleep(time.Second)
				later := newBroker(t, 2, overPipe(neighbour.servePipe))
				first, second := earlier, later
				if !tc.copyLast {
					first, second = later, earlier
				}
				first.SetTargets([]Target{pipeTarget})
				if link := await(t, first.opened); !tc.firstIsAlive {
					link.batches = make(chan [][]byte) // Its reader stops at the next frame.
					await(t, neighbour.opened).send("stuck")
					defer func() { <-link.batches }()
				}
				synctest.Wait()
				second.SetTargets([]Target{pipeTarget})
				time.Sleep(echoTimeout + time.Second)
				if later.withdrawn.Load() != tc.firstIsAlive || earlier.withdrawn.Load() {
					t.Errorf("withdrawn: the earlier %v, the later %v", earlier.withdrawn.Load(), later.withdrawn.Load())
				}
				if links, want := len(neighbour.Neighbours()), map[bool]int{true: 1, false: 2}[tc.firstIsAlive]; links != want {
					t.Errorf("the neighbour has %d links, want %d", links, want)
				}
			})
		})
	}
}
