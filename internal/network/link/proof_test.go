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

	"github.com/weftmq/weft/internal/pake"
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
		config, err := pake.ThrowawayTLS()
		if err != nil {
			t.Error(err)
		}
		inner, onward := tls.Server(near, config), tls.Client(far, pake.UnverifiedTLS())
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
	for _, secret := range []string{password, clusterLogin.User, a.opts.Name, a.process} {
		if bytes.Contains(seen, []byte(secret)) {
			t.Errorf("the false broker has read %q in %q", secret, seen)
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

func TestWrongGuessesAreSlowedAtBothEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBroker(t, 2).inCluster()
		try := func(from *broker, guess string) error {
			_, err := from.Probe(t.Context(), proving(pipeTarget, ProveCluster, Credentials{clusterLogin.User, guess}))
			return err
		}
		member, guesser := newBroker(t, 1, overPipe(b.servePipe)), newBroker(t, 3, overPipe(b.servePipe))
		for range pake.GuessBurst {
			must(t, try(member, password)) // It costs nothing.
			if err := try(guesser, "guess"); !errors.Is(err, errWrongClusterLogin) {
				t.Fatal(err)
			}
		}
		if err := try(member, password); !errors.Is(err, errTooManyGuesses) {
			t.Errorf("the acceptor judged one more from that machine: %v", err)
		}
		overPipe(newBroker(t, 4).inCluster().servePipe)(&guesser.opts)
		if err := try(guesser, password); !errors.Is(err, errTooManyGuesses) {
			t.Errorf("the dialler showed one more to that machine: %v", err)
		}
		time.Sleep(pake.GuessInterval)
		must(t, try(member, password))
		must(t, try(guesser, password))
	})
}

func TestOnlyItsOwnTwinCanMakeABrokerLeave(t *testing.T) {
	for _, way := range []string{"it dials", "it is dialled", "through a neighbour"} {
		for secret, leaves := range map[string]bool{"the directory's": true, "another": false} {
			t.Run(way+" with "+secret, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var earlier, later *broker
					neighbour := newBroker(t, 1)
					towards := func(other **broker) func(*Options) {
						if way == "through a neighbour" {
							other = &neighbour
						}
						return overPipe(func(c net.Conn) { (*other).servePipe(c) })
					}
					earlier = newBroker(t, 2, towards(&later), func(o *Options) { o.Secret = []byte(secret) })
					time.Sleep(time.Second)
					later = newBroker(t, 2, towards(&earlier), func(o *Options) { o.Secret = []byte("the directory's") })
					if way != "it is dialled" {
						earlier.SetTargets([]Target{pipeTarget})
					}
					if synctest.Wait(); way != "it dials" {
						later.SetTargets([]Target{pipeTarget})
					}
					time.Sleep(echoTimeout)
					if later.withdrawn.Load() != leaves || earlier.withdrawn.Load() {
						t.Errorf("withdrawn: the earlier %v, the later %v", earlier.withdrawn.Load(), later.withdrawn.Load())
					}
				})
			})
		}
	}
}

func TestASealOnAnEarlierStartOrOnItselfConvictsNobody(t *testing.T) {
	first, second := newBroker(t, 1), newBroker(t, 1)
	third := newBroker(t, 1)
	must(t, third.judge(testimony{first.identity(), first.seal(first.identity(), second.process)}))
	must(t, third.judge(testimony{third.identity(), third.seal(third.identity(), third.process)}))
}

func TestControlFramesOfLaterVersionsAreSkipped(t *testing.T) {
	near, far := linked(t)
	near.sendControl(' '-1, "news")
	near.send("still up")
	far.expect(t, "still up")
}
