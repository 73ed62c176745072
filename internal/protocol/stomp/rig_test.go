package stomp

import (
	"context"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/stomp/wire"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

// rig is a server with a real broker and store.
type rig struct {
	*testing.T
	disk     *faultfs.FS
	broker   *broker.Broker
	server   *Server
	serving  context.Context
	shutDown context.CancelFunc
	running  sync.WaitGroup
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, disk: faultfs.New()}
	open := auth.Grant{Admin: []string{"g"}, Write: []string{"g"}, Read: []string{"g"}}
	users, err := auth.New([]auth.UserSpec{auth.Anonymous(), auth.Guest(), {Name: "ann", Password: "secret", Unrestricted: true}, {
		Name: "bob", Password: "secret", Unrestricted: true, Groups: []string{"g"},
		Rights: &auth.Rights{Rules: []auth.Rule{{Pattern: address("open.>"), Grant: open}}},
	}})
	r.must(err)
	st, err := store.Open(store.Options{Dir: t.TempDir(), FS: r.disk, SegmentBytes: 256 << 10})
	r.must(err)
	rules := destination.Rules{Policies: []destination.Policy{{Address: address("bounded"), InMemory: true, MemoryBytes: 1000}}}
	r.broker, err = broker.Open(broker.Options{Store: st, SpillDir: t.TempDir(), VHosts: []string{"/", "other"}, Policy: rules.Policy()})
	r.must(err)
	r.broker.Start()
	host, err := destination.Open(r.broker, rules, nil)
	r.must(err)
	r.server = NewServer(Options{Broker: r.broker, Destinations: host, Users: users, MaxMessageBytes: 1 << 20})
	r.serving, r.shutDown = context.WithCancel(context.Background())
	t.Cleanup(func() {
		r.shutDown()
		r.running.Wait()
		if s := r.broker.Stats(); s.Unacknowledged != 0 || r.server.Connections() != 0 {
			t.Errorf("%d connections left %+v", r.server.Connections(), s)
		}
		host.Close()
		r.broker.Close()
		_ = st.Close() // Some tests break the disk.
	})
	return r
}

// run has a fake clock, under which synctest.Wait finishes all that is under way.
func run(t *testing.T, test func(*rig)) { synctest.Test(t, func(t *testing.T) { test(newRig(t)) }) }

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// frame has its command under "", and its body under "body".
type frame map[string]string

type client struct {
	*rig
	socket  net.Conn
	decoder wire.Decoder

	mu       sync.Mutex
	received []byte
	closed   bool
}

// dial returns a client that does not read until listen.
func (r *rig) dial() *client {
	ours, theirs := net.Pipe()
	r.running.Go(func() {
		newConn(r.serving, r.server, theirs).run()
		_ = theirs.Close()
	})
	return &client{rig: r, socket: ours, decoder: wire.Decoder{MaxBodyBytes: 2 << 20}}
}

func (c *client) listen() *client {
	c.running.Go(func() {
		for buf := make([]byte, 64<<10); ; {
			n, err := c.socket.Read(buf)
			c.mu.Lock()
			c.received, c.closed = append(c.received, buf[:n]...), err != nil
			c.mu.Unlock()
			if err != nil {
				return
			}
		}
	})
	return c
}

func (r *rig) connect(headers ...string) *client { return r.connectIn(wire.V12, headers...) }

func (r *rig) connectIn(v wire.Version, headers ...string) *client {
	r.Helper()
	c := r.dial().listen()
	c.write("CONNECT", append(headers, "accept-version:"+v.String())...).expect(frame{"": "CONNECTED", "version": v.String()})
	c.decoder.Version = v
	return c
}

// text makes a frame. A line that starts with | is its body.
func text(command string, lines ...string) string {
	head, body := command+"\n", ""
	for _, line := range lines {
		if rest, isBody := strings.CutPrefix(line, "|"); isBody {
			body = rest
		} else {
			head += line + "\n"
		}
	}
	return head + "\n" + body + "\x00"
}

// raw does not wait for a server that has stopped reading.
func (c *client) raw(text string) *client {
	c.running.Go(func() { _, _ = io.WriteString(c.socket, text) })
	synctest.Wait()
	return c
}

func (c *client) write(command string, lines ...string) *client {
	return c.raw(text(command, lines...))
}

func (c *client) send(to string, bodies ...string) *client {
	for _, body := range bodies {
		c.write("SEND", "destination:"+to, "persistent:true", "|"+body)
	}
	return c
}

func (c *client) subscribe(to string, headers ...string) *client {
	return c.write("SUBSCRIBE", append(headers, "id:s", "destination:"+to)...)
}

// frames returns what has come since it was last called.
func (c *client) frames() (list []frame) {
	c.Helper()
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		f, n, err := c.decoder.Next(c.received)
		if c.must(err); n == 0 {
			return list
		}
		if c.received = c.received[n:]; f.Command != wire.Heartbeat {
			one := frame{"": string(f.Command), "body": string(f.Body)}
			for _, h := range f.Headers {
				one[string(h.Name)] = string(h.Value)
			}
			list = append(list, one)
		}
	}
}

// expect checks that just these frames have come. An empty value stands for an absent header.
func (c *client) expect(want ...frame) []frame {
	c.Helper()
	got := c.frames()
	matches := func(got, want frame) bool {
		for name, value := range want {
			if got[name] != value {
				return false
			}
		}
		return true
	}
	if !slices.EqualFunc(got, want, matches) {
		c.Fatalf("got %.200q, want %.200q", got, want)
	}
	return got
}

func (c *client) gets(bodies ...string) []frame {
	c.Helper()
	var want []frame
	for _, body := range bodies {
		want = append(want, frame{"": "MESSAGE", "body": body})
	}
	return c.expect(want...)
}

func receiptFor(id string) frame { return frame{"": "RECEIPT", "receipt-id": id} }

func (c *client) isClosed() bool {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closed
}

func (c *client) drop() {
	c.must(c.socket.Close())
	synctest.Wait()
}

// holds takes all that a queue has.
func (r *rig) holds(queue string, bodies ...string) []frame {
	r.Helper()
	c := r.connect().subscribe(queue)
	defer c.drop()
	return c.gets(bodies...)
}
