package cell

import (
	"bytes"
	"testing"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

func FuzzStream(f *testing.F) {
	for _, kind := range []pb.MessageType{pb.MsgApp, pb.MsgProp, pb.MsgStorageAppendResp} {
		frame, _ := appendMessage(nil, &pb.Message{Type: kind.Enum(), Term: new(uint64(2)), Entries: []*pb.Entry{{Data: []byte("x")}}})
		f.Add(frame)
	}
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, stream []byte) {
		frame, err := readFrame(bytes.NewReader(stream), nil, 1000)
		if err != nil {
			return
		}
		if !bytes.HasPrefix(stream[frameHeaderBytes:], frame) || len(frame) > 1000 {
			t.Fatalf("read %x from %x", frame, stream)
		}
		if m, err := decodeMessage(frame); err == nil && (raft.IsLocalMsg(m.GetType()) || m.GetType() == pb.MsgProp || m.GetType() == pb.MsgSnap) {
			t.Fatalf("took a %s from another node", m.GetType())
		}
	})
}

func FuzzState(f *testing.F) {
	f.Add(state{Node: "a", ID: 7, Term: 3, Vote: 7, Logged: true}.encode())
	f.Fuzz(func(t *testing.T, text []byte) {
		s, err := decodeState(text)
		if err != nil {
			return
		}
		text = s.encode()
		if again, err := decodeState(text); again != s || err != nil {
			t.Fatalf("%+v came back as %+v, %v", s, again, err)
		}
		for bit := range 8 * len(text) {
			text[bit/8] ^= 1 << (bit % 8)
			if _, err := decodeState(text); err == nil {
				t.Fatalf("took %q", text)
			}
			text[bit/8] ^= 1 << (bit % 8)
		}
	})
}
