package relay

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/network/transfer"
)

type fakePort struct {
	mayRead, mayWrite bool
	sent              [][]byte
}

func (p *fakePort) Gate() routing.Gate     { return routing.Gate{} }
func (p *fakePort) Send(head, rest []byte) { p.sent = append(p.sent, slices.Concat(head, rest)) }

func (p *fakePort) Authorize(_ transfer.Destination, right Right) error {
	if right == Configure || right == Write && !p.mayWrite || right == Read && !p.mayRead {
		return errors.New("not allowed")
	}
	return nil
}

func portsOf(ports map[routing.LinkID]*fakePort) Ports {
	return func(id routing.LinkID) Port {
		if p := ports[id]; p != nil {
			return p
		}
		return nil
	}
}

func encode(kind Kind, way transfer.Way, path ...routing.LinkID) []byte {
	f := Frame{Kind: kind, Origin: 7, Route: RouteOf(path), Destination: transfer.Destination{Way: way}}
	return append(f.AppendHead(nil), "payload"...)
}

func TestReceiveOnLinkTwo(t *testing.T) {
	open := fakePort{mayRead: true, mayWrite: true}
	for _, tc := range []struct {
		name    string
		frame   []byte
		in, out fakePort
		want    string
	}{
		{"passes on the same bytes", encode(Lane, transfer.Pull, 1, 2, 3), open, open, "passed"},
		{"keeps a frame at the end of its path", encode(Lane, transfer.Pull, 1, 2), open, open, "arrived"},
		{"skips a loop in the path", encode(Lane, transfer.Pull, 2, 3, 2), open, open, "arrived"},
		{"loses a frame whose next link is down", encode(Lane, transfer.Pull, 1, 2, 4), open, open, "lost"},
		{"rejects a frame that is off its path", encode(Lane, transfer.Pull, 1, 3), open, open, "error"},
		{"refuses messages from a user who may not write", encode(Lane, transfer.Push, 1, 2, 3), fakePort{mayRead: true}, open, "refused"},
		{"refuses messages to a user who may not read", encode(Lane, transfer.Push, 1, 2, 3), open, fakePort{mayWrite: true}, "refused"},
		{"refuses a request from a user who may not read", encode(Request, transfer.Pull, 1, 2), fakePort{mayWrite: true}, open, "refused"},
		{"refuses an order from a user who may not configure", encode(Order, transfer.Pull, 1, 2, 3), open, open, "refused"},
		{"rejects a request that names nothing to check", encode(Request, 0, 1, 2), open, open, "error"},
		{"lets an acknowledgement through for anyone", encode(Lane, 0, 1, 2, 3), fakePort{}, fakePort{}, "passed"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, arrived, err := portsOf(map[routing.LinkID]*fakePort{2: &tc.in, 3: &tc.out}).Receive(9, 2, tc.frame)
			got := "lost"
			switch {
			case err != nil:
				got = "error"
			case arrived:
				got = "arrived"
			case len(tc.out.sent) == 1 && bytes.Equal(tc.out.sent[0], tc.frame):
				got = "passed"
			case len(tc.in.sent) == 1:
				got = "refused"
				back, err := Decode(tc.in.sent[0])
				_, start, reason, _ := DecodeRefusal(back.Payload)
				if err != nil || back.Route != RouteOf([]routing.LinkID{2, 1}) || string(start) != "payload" || reason != "not allowed" {
					t.Errorf("the refusal is %+v, %v", back, err)
				}
			}
			if got != tc.want {
				t.Errorf("%s (%v), want %s", got, err, tc.want)
			}
		})
	}
}

func FuzzReceive(f *testing.F) {
	f.Add(encode(Lane, transfer.Pull, 1, 2, 3))
	f.Add(encode(Request, transfer.Pull, 2))
	f.Add(encode(Refusal, 0, 2))
	f.Fuzz(func(t *testing.T, b []byte) {
		in, out := &fakePort{mayRead: true}, &fakePort{}
		frame, _, err := portsOf(map[routing.LinkID]*fakePort{2: in, 3: out}).Receive(9, 2, b)
		if sent := len(in.sent) + len(out.sent); sent > 1 || err != nil && sent > 0 {
			t.Fatalf("one frame became %d, with error %v", sent, err)
		}
		if err != nil {
			return
		}
		if again, err := Decode(append(frame.AppendHead(nil), frame.Payload...)); err != nil || !reflect.DeepEqual(again, frame) {
			t.Fatalf("%+v came back as %+v, %v", frame, again, err)
		}
		if _, start, _, err := DecodeRefusal(frame.Payload); err == nil && !bytes.HasSuffix(frame.Payload, start) {
			t.Fatalf("a refusal quotes %q, which it does not hold", start)
		}
	})
}
