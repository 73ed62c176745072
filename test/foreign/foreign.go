// Package foreign drives the real clients that are not written in Go: ActiveMQ's
// JMS client and stomp.py. Each kind lives in one process, which takes a line of
// JSON for each call, and writes one for each answer, message and lost connection.
//
// A message is any type N with some of the fields that testdata/party.py names.
package foreign

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

var (
	//go:embed testdata/Party.java
	javaSource string
	//go:embed testdata/party.py
	pythonSource string
)

// Process holds clients, until the test that started it ends.
type Process[N any] struct {
	mu       sync.Mutex
	calls    *json.Encoder
	clients  sync.Map // By name.
	lastName atomic.Int64
}

type line[N any] struct {
	Client, Call, Address, Error string
	Note                         *N
	Lost                         bool
}

// StartJMS starts the process of OpenWire clients.
func StartJMS[N any](t testing.TB) *Process[N] {
	t.Helper()
	jvm, err := harness.StartJava(t.TempDir(), "Party", javaSource, "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
		"-Djdk.net.hosts.file=/etc/hosts") // The client looks up its own name, and a test's network may have no DNS.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(jvm.Kill)
	return attach[N](jvm.In, jvm.Out)
}

// StartSTOMP starts the process of STOMP clients.
func StartSTOMP[N any](t testing.TB) *Process[N] {
	t.Helper()
	command := exec.CommandContext(t.Context(), "/usr/bin/python3", "-c", pythonSource)
	command.Stderr = os.Stderr
	in, inErr := command.StdinPipe()
	out, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr, command.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() })
	return attach[N](in, out)
}

func attach[N any](in io.Writer, out io.Reader) *Process[N] {
	p := &Process[N]{calls: json.NewEncoder(in)}
	go func() {
		for lines := json.NewDecoder(out); ; {
			var l line[N]
			if lines.Decode(&l) != nil {
				return
			}
			found, _ := p.clients.Load(l.Client)
			switch c := found.(*Client[N]); {
			case l.Note != nil:
				c.receive(*l.Note)
			case l.Lost:
				c.lost()
			default:
				c.answers <- l
			}
		}
	}()
	return p
}

// Client is one connection. It makes one call at a time, and after one that failed only "close".
type Client[N any] struct {
	process *Process[N]
	name    string
	answers chan line[N]
	receive func(N)
	lost    func()
}

// NewClient returns a client whose first call must be "dial". It gives each message to
// receive before it acknowledges it, and calls lost if its connection breaks.
func (p *Process[N]) NewClient(receive func(N), lost func()) *Client[N] {
	c := &Client[N]{p, strconv.FormatInt(p.lastName.Add(1), 10), make(chan line[N], 2), receive, lost}
	p.clients.Store(c.name, c)
	return c
}

// Call runs a method of Party, and returns the address that it gives, if any.
func (c *Client[N]) Call(ctx context.Context, method, address string, note *N) (string, error) {
	c.process.mu.Lock()
	err := c.process.calls.Encode(line[N]{Client: c.name, Call: method, Address: address, Note: note})
	if c.process.mu.Unlock(); err != nil {
		return "", err
	}
	select {
	case answer := <-c.answers:
		if answer.Error != "" {
			return "", errors.New(answer.Error)
		}
		return answer.Address, nil
	case <-ctx.Done():
		return "", fmt.Errorf("%s has not returned: %w", method, context.Cause(ctx))
	}
}
