package amqp091

import (
	"bytes"
	"net"
	"slices"
	"testing"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

// scripted is a connection whose client says its piece and ignores the answers.
type scripted struct {
	net.Conn
	input *bytes.Reader
}

func (s scripted) Read(p []byte) (int, error) { return s.input.Read(p) }
func (scripted) Write(p []byte) (int, error)  { return len(p), nil }

func methods(channel uint16, list ...wire.Method) (frames []byte) {
	for _, m := range list {
		frames = wire.AppendMethod(frames, channel, m)
	}
	return frames
}

func FuzzConnection(f *testing.F) {
	hello := methods(0, &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00u\x00p"}, &wire.ConnectionTuneOk{}, &wire.ConnectionOpen{VirtualHost: "/"})
	declare := methods(1, &wire.ChannelOpen{}, &wire.ConfirmSelect{}, &wire.QueueDeclare{Queue: "q", Durable: true}, &wire.BasicConsume{})
	publish := wire.AppendContent(wire.AppendPublish(nil, 1, "", "q", true), 1, []byte{0, 0}, []byte("body"), frameMaxBytes)
	seed := slices.Concat(hello, declare, publish, methods(1, &wire.BasicGet{}))
	f.Add(seed)
	f.Fuzz(func(t *testing.T, input []byte) {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		users, err := auth.New([]auth.UserSpec{{Name: "u", Password: "p", Unrestricted: true}})
		must(err)
		st, err := store.Open(store.Options{Dir: t.TempDir(), FS: faultfs.New(), SegmentBytes: 256 << 10})
		must(err)
		defer func() { must(st.Close()) }()
		b, err := broker.Open(broker.Options{Store: st, SpillDir: t.TempDir(), VHosts: []string{"/"}})
		must(err)
		defer b.Close()
		socket, _ := net.Pipe()
		newConn(t.Context(), NewServer(Options{Broker: b, Users: users}), scripted{socket, bytes.NewReader(input)}).run()
		if s := b.Stats(); s.Consumers != 0 || s.Unacknowledged != 0 || bytes.Equal(input, seed) && s.Ready != 1 {
			t.Fatalf("the connection left %+v", s)
		}
	})
}
