package peer

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/pake"
	"github.com/weftmq/weft/internal/testcert"
)

func TestNodesConnectWithTheSecretAndThenWithAPass(t *testing.T) {
	a, b := member(t, "a"), member(t, "b")
	for kind := range byte(2) {
		ctx, cancel := context.WithCancel(t.Context())
		near, err := a.Dial(ctx, "b", b.address, kind)
		must(t, err)
		cancel()
		far := <-b.arrivals
		if far.from != "a" || far.kind != kind || near.(*tls.Conn).ConnectionState().Version != tls.VersionTLS13 {
			t.Errorf("got %+v", far)
		}
		if kind == 1 {
			must(t, b.listener.Close())
		}
		_, err = io.WriteString(far, "still open")
		must(t, errors.Join(err, far.Close()))
		if got, err := io.ReadAll(near); string(got) != "still open" {
			t.Errorf("read %q, %v", got, err)
		}
		_ = near.Close()
		a.secret = "no longer needed"
	}
	if err := a.try(t, "b", b.address); !errors.Is(err, syscall.ECONNREFUSED) || a.log.String()+b.log.String() != "" {
		t.Errorf("dialling a node that is down: %v\n%s%s", err, a.log.String(), b.log.String())
	}
}

func TestACrowdGetsThroughAlsoAfterARestart(t *testing.T) {
	a, b := member(t, "a"), member(t, "b")
	for range 2 {
		var crowd sync.WaitGroup
		for range 2 * maxDials {
			crowd.Go(func() {
				if err := a.try(t, "b", b.address); err != nil {
					t.Error(err)
				}
			})
		}
		crowd.Wait()
		must(t, b.listener.Close())
		b = startAt(t, b.address, Options{Name: "b", Secret: secret})
	}
}

func certified(t *testing.T, own testcert.Files, trusted ...testcert.Files) *tls.Config {
	settings := &tls.Config{RootCAs: x509.NewCertPool()}
	for _, files := range append(trusted, own) {
		pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
		must(t, err)
		settings.Certificates = []tls.Certificate{pair}
		settings.RootCAs.AddCert(pair.Leaf)
	}
	return settings
}

func TestWrongSettingsAreSaidOnceAtBothEnds(t *testing.T) {
	one, other := testcert.New(t), testcert.New(t)
	misnamed := certified(t, one)
	misnamed.ServerName = "b.example"
	for _, tc := range []struct {
		name, secret, dials     string
		diallers, acceptors     *tls.Config
		diallerSays, acceptSays string
	}{
		{"secret", "a guess", "b", nil, nil, "WEFT_CELL_SECRET", "claims_to_be=a address=127.0.0.1 reason=\"the nodes do not share a secret"},
		{"secret and name", "a guess", "c", nil, nil, "do not share a secret", "do not share a secret"},
		{"secret with certificates", "a guess", "b", certified(t, one), certified(t, one), "do not share a secret", "do not share a secret"},
		{"name", secret, "c", nil, nil, `the node at this address is \"b\"`, `that of \"c\", but this node is \"b\"`},
		{"dialler's authority", secret, "b", certified(t, other, one), certified(t, one), "unknown certificate authority", "unknown authority"},
		{"acceptor's authority", secret, "b", certified(t, one), certified(t, other, one), "unknown authority", "TLS failed"},
		{"name in the certificate", secret, "b", misnamed, certified(t, one), "b.example", "TLS failed"},
		{"no dialler's certificate", secret, "b", nil, certified(t, one), "certificate required", "TLS failed"},
		{"no acceptor's certificate", secret, "b", certified(t, one), nil, "or give none any", "TLS failed"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			a, b := start(t, Options{Name: "a", Secret: tc.secret, TLS: tc.diallers}), start(t, Options{Name: "b", Secret: secret, TLS: tc.acceptors})
			for range 3 {
				if a.try(t, tc.dials, b.address) == nil {
					t.Fatal("it connected")
				}
				a.forget()
			}
			b.awaitLog(t, tc.acceptSays)
			a.awaitLog(t, tc.diallerSays)
			must(t, b.listener.Close())
			if log := a.log.String() + b.log.String(); strings.Count(log, "\n") != 2 || strings.Contains(log, secret) || strings.Contains(log, "a guess") || len(b.arrivals) > 0 {
				t.Errorf("%d were served, and the logs are:\n%s", len(b.arrivals), log)
			}
		})
	}
	a, b := start(t, Options{Name: "a", Secret: secret, TLS: certified(t, one, other)}), start(t, Options{Name: "b", Secret: secret, TLS: certified(t, other, one)})
	must(t, a.try(t, "b", b.address))
}

func TestOtherProtocolsAreNamedAtBothEnds(t *testing.T) {
	for _, speak := range []func(net.Conn){
		func(c net.Conn) { _, _ = io.WriteString(c, "AMQP\x00\x00\x09\x01") },
		func(c net.Conn) { _ = tls.Client(c, pake.UnverifiedTLS()).Handshake() },
	} {
		b := member(t, "b")
		speak(connect(t, b.address))
		b.awaitLog(t, "it is not a node of a cell")
	}
	settings, err := pake.ThrowawayTLS()
	must(t, err)
	for i, answer := range []func(net.Conn){
		func(c net.Conn) { _, _ = io.WriteString(c, "AMQP\x00\x00\x09\x01"); hearOut(c) },
		func(c net.Conn) { hearOut(tls.Server(c, settings)) },
		func(net.Conn) {},
	} {
		a := member(t, "a")
		if err := a.try(t, "b", answerWith(t, answer)); !errors.Is(err, []error{errForeignServer, errForeignServer, errNoTLS}[i]) || a.log.String() == "" {
			t.Errorf("server %d: %v", i, err)
		}
	}
}

func TestNeitherAProofNorAPassCanBePassedOn(t *testing.T) {
	a, b, stranger := member(t, "a"), member(t, "b"), start(t, Options{Name: "x", Secret: "a guess"})
	between := answerWith(t, func(near net.Conn) {
		inner, onward := tls.Server(near, stranger.tls.Load().server), tls.Client(connect(t, b.address), stranger.tls.Load().client)
		go func() { _, _ = io.Copy(inner, onward) }()
		_, _ = io.Copy(onward, inner)
		_ = onward.Close()
	})
	must(t, a.try(t, "b", b.address))
	_ = (<-b.arrivals).Close()
	for _, pass := range [][]byte{nil, a.target("b", b.address).pass} {
		a.target("b", between).settle(pass, nil)
		if err := a.try(t, "b", between); !errors.Is(err, ErrWrongSecret) || len(b.arrivals) > 0 {
			t.Errorf("with the pass %x: %v", pass, err)
		}
	}
	stranger.target("b", b.address).settle(a.target("b", b.address).pass, nil)
	if err := stranger.try(t, "b", b.address); !errors.Is(err, ErrWrongSecret) {
		t.Errorf("a pass under another name: %v", err)
	}
}

func TestAFalseNodeIsNotBelievedAndGetsFewGuesses(t *testing.T) {
	a, stranger := member(t, "a"), start(t, Options{Name: "b", Secret: "a guess"})
	accepting := answerWith(t, func(c net.Conn) {
		secured := tls.Server(c, stranger.tls.Load().server)
		greeting, _ := readStep(secured, hello)
		_ = writeStep(secured, step{stage: accepted, signature: greeting.signature})
		hearOut(secured)
	})
	for _, pass := range [][]byte{nil, []byte("a pass")} {
		a.target("b", accepting).settle(pass, nil)
		if err := a.try(t, "b", accepting); !errors.Is(err, ErrWrongSecret) {
			t.Errorf("accepted at once, with the pass %q: %v", pass, err)
		}
	}

	proofs := make(chan step, maxDials)
	echoing := answerWith(t, func(c net.Conn) {
		secured := tls.Server(c, stranger.tls.Load().server)
		greeting, _ := readStep(secured, hello)
		if x, err := pake.Begin(secured, exporterLabel, stranger.secret, greeting.subject()); err == nil {
			_ = writeStep(secured, step{stage: challenge, share: x.Share})
		}
		if reply, err := readStep(secured, response); err == nil {
			proofs <- reply
			_ = writeStep(secured, step{stage: accepted, proof: reply.proof, pass: []byte("a pass")})
		}
	})
	var crowd sync.WaitGroup
	began := time.Now()
	for range maxDials {
		crowd.Go(func() {
			if err := a.try(t, "b", echoing); !errors.Is(err, ErrWrongSecret) {
				t.Errorf("got %v", err)
			}
		})
	}
	crowd.Wait()
	if most := 1 + int(time.Since(began)/firstPause); len(proofs) == 0 || len(proofs) > most {
		t.Errorf("it was shown %d proofs, want 1 to %d", len(proofs), most)
	}
}

func TestPausesDoubleAndEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var peer target
		for _, pause := range []time.Duration{firstPause, 2 * firstPause, 4 * firstPause, 8 * firstPause, lastPause, lastPause} {
			peer.settle(nil, ErrWrongSecret)
			time.Sleep(pause - 1)
			_, during := peer.currentPass()
			time.Sleep(time.Nanosecond)
			if _, after := peer.currentPass(); during == nil || after != nil {
				t.Fatalf("around %v: %v, then %v", pause, during, after)
			}
		}
	})
}

func TestGuessesAreSlowedButNotANodeOnTheSameMachine(t *testing.T) {
	a, b, guesser := member(t, "a"), member(t, "b"), start(t, Options{Name: "a", Secret: "a guess"})
	must(t, a.try(t, "b", b.address))
	for guesses := 0; ; guesses++ {
		guesser.forget()
		if err := guesser.try(t, "b", b.address); errors.Is(err, errSlowed) && guesses >= pake.GuessBurst {
			break
		} else if !errors.Is(err, ErrWrongSecret) || guesses > 10*pake.GuessBurst {
			t.Fatalf("guess %d: %v", guesses, err)
		}
	}
	for range 3 {
		must(t, a.try(t, "b", b.address))
	}
}

// pipes is a listener whose connections come from a machine of the test's choice.
type pipes struct {
	net.Listener
	accepted chan net.Conn
}

type pipeFrom struct {
	net.Conn
	machine byte
}

func (p pipeFrom) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, p.machine)} }

func (p pipes) Close() error { close(p.accepted); return nil }

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p.accepted; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// idle opens a connection that says nothing, and returns what tells whether it has been closed.
func (p pipes) idle(machine byte) (closed func() bool) {
	near, far := net.Pipe()
	p.accepted <- pipeFrom{far, machine}
	return func() bool {
		synctest.Wait()
		return near.SetDeadline(time.Time{}) != nil
	}
}

func TestHandshakesAreBoundedInNumberAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, err := New(Options{Name: "b", Secret: secret})
		must(t, err)
		port := pipes{accepted: make(chan net.Conn)}
		l := e.listenOn(port, nil)
		lone, first, second := port.idle(1), port.idle(2), port.idle(2)
		for range maxHandshakes - 2 {
			port.idle(2)
		}
		if lone() || !first() || second() {
			t.Errorf("closed: the other machine's %v, the crowd's first %v and second %v", lone(), first(), second())
		}
		time.Sleep(handshakeTimeout - 1)
		early := lone()
		if time.Sleep(time.Nanosecond); early || !lone() {
			t.Errorf("closed before the timeout: %v, at it: %v", early, lone())
		}
		last := port.idle(1)
		if must(t, l.Close()); !last() {
			t.Error("a handshake outlived the listener")
		}
	})
}

func TestDialEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	silent := answerWith(t, func(c net.Conn) {
		_, _ = c.Read(make([]byte, 1))
		cancel()
		hearOut(c)
	})
	a := member(t, "a")
	if _, err := a.Dial(ctx, "b", silent, 0); !errors.Is(err, context.Canceled) || a.log.String() != "" {
		t.Errorf("got %v, and the log %s", err, a.log.String())
	}
}

func TestComplaintsAreBoundedAndRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		c := complaints{logger: slog.New(slog.NewTextHandler(&log, nil))}
		for range 3 * complaintPeriod / time.Second {
			for address := range 100 {
				c.note("refused", fmt.Sprint(address), errForeignClient)
			}
			c.note("refused", "0", ErrWrongSecret)
			time.Sleep(time.Second)
		}
		if lines, secrets := strings.Count(log.String(), "\n"), strings.Count(log.String(), "share a secret"); lines != 3*(maxComplaints+1) || secrets != 3 {
			t.Errorf("%d lines, %d of them on the secret", lines, secrets)
		}
	})
}

func FuzzReadStep(f *testing.F) {
	var seed bytes.Buffer
	must(f, writeStep(&seed, step{stage: hello, kind: 2, from: "a", to: "b", signature: []byte("s")}))
	f.Add(seed.Bytes())
	f.Add(append([]byte{0xff, 0xff}, make([]byte, 2*maxStepBytes)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		in := bytes.NewBuffer(data)
		s, err := readStep(in, hello, accepted)
		if read := len(data) - in.Len(); read > 2+maxStepBytes {
			t.Fatalf("read %d bytes", read)
		} else if err != nil {
			return
		}
		var out bytes.Buffer
		must(t, writeStep(&out, s))
		if again, err := readStep(&out, s.stage); !reflect.DeepEqual(again, s) {
			t.Errorf("%+v reads back as %+v, %v", s, again, err)
		}
	})
}

// BenchmarkHandshake counts both ends.
func BenchmarkHandshake(b *testing.B) {
	for _, way := range []string{"pass", "secret"} {
		b.Run(way, func(b *testing.B) {
			from, to := member(b, "a"), member(b, "b")
			for b.Loop() {
				if way == "secret" {
					from.forget()
				}
				must(b, from.try(b, "b", to.address))
				_ = (<-to.arrivals).Close()
			}
		})
	}
}
