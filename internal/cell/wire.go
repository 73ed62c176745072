package cell

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/weftmq/weft/internal/store"
)

// The kinds of connection between nodes. A frame is a big-endian length of four
// bytes, and that many bytes.
const (
	// On a stream the dialler sends its report and then Raft's messages, and is sent
	// reports. Entries have a stream of their own, so that no heartbeat waits for them.
	kindControl byte = iota + 1
	kindEntries
	// The dialler sends an offer and a copy of the store. Each is answered with a
	// frame that is empty, or says why not.
	kindSnapshot
	kindClient // What follows is the caller's.
)

const (
	frameHeaderBytes = 4
	maxReportBytes   = 256 << 10
	maxMessageBytes  = store.MaxBatchBytes + 2*messageBytes
	maxKeptBytes     = 4 << 20 // Of a buffer for frames.
)

// readFrame returns the next frame, in buffer if it fits.
func readFrame(r io.Reader, buffer []byte, maxBytes int) ([]byte, error) {
	var header [frameHeaderBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if int64(size) > int64(maxBytes) {
		return nil, fmt.Errorf("a frame of %d bytes, limit %d", size, maxBytes)
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	_, err := io.ReadFull(r, buffer)
	return buffer, err
}

func writeFrame(w io.Writer, payload []byte) error {
	_, err := w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...))
	return err
}

func writeJSON(w io.Writer, value any) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return writeFrame(w, payload)
}

func readJSON(r io.Reader, value any) error {
	payload, err := readFrame(r, nil, maxReportBytes)
	if err != nil {
		return err
	}
	return json.Unmarshal(payload, value)
}

func appendMessage(dst []byte, m *pb.Message) ([]byte, error) {
	start := len(dst)
	dst, err := proto.MarshalOptions{}.MarshalAppend(append(dst, 0, 0, 0, 0), m)
	if err == nil {
		binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-frameHeaderBytes))
	}
	return dst, err
}

// decodeMessage takes only the messages that one node sends another.
func decodeMessage(frame []byte) (*pb.Message, error) {
	m := new(pb.Message)
	if err := proto.Unmarshal(frame, m); err != nil {
		return nil, err
	}
	switch m.GetType() {
	case pb.MsgApp, pb.MsgAppResp, pb.MsgHeartbeat, pb.MsgHeartbeatResp, pb.MsgTimeoutNow,
		pb.MsgVote, pb.MsgVoteResp, pb.MsgPreVote, pb.MsgPreVoteResp:
		if m.GetTerm() != 0 && !raft.IsLocalMsgTarget(m.GetFrom()) {
			return m, nil
		}
	}
	return nil, fmt.Errorf("an unexpected %s", m.GetType())
}

// patient is a connection that fails when one read or write makes no progress for a time.
type patient struct {
	net.Conn
	patience time.Duration
}

func (p patient) Read(b []byte) (int, error) {
	_ = p.SetReadDeadline(time.Now().Add(p.patience)) // Read reports a closed connection.
	return p.Conn.Read(b)
}

func (p patient) Write(b []byte) (int, error) {
	_ = p.SetWriteDeadline(time.Now().Add(p.patience)) // Likewise.
	return p.Conn.Write(b)
}
