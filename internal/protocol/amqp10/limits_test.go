package amqp10

import (
	"encoding/binary"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
)

func TestTheHandshakeIsBoundedInSizeAndTime(t *testing.T) {
	for _, tc := range []struct {
		name       string
		frameBytes uint32
		lasts      time.Duration
	}{
		{"waits for the rest of the largest frame", handshakeFrameBytes, handshakeTimeout},
		{"does not wait for a larger one", handshakeFrameBytes + 1, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ours, theirs := net.Pipe()
				defer func() { _ = theirs.Close() }()
				go func() { _, _ = io.Copy(io.Discard, ours) }()
				go func() {
					_, _ = ours.Write(append(binary.BigEndian.AppendUint32([]byte(wire.SASLHeader), tc.frameBytes), 2, 1, 0, 0))
				}()
				began := time.Now()
				newConn(t.Context(), NewServer(Options{}), theirs, destination.Prefixes{}).run()
				if lasted := time.Since(began); lasted != tc.lasts {
					t.Errorf("the connection lasted %v, want %v", lasted, tc.lasts)
				}
			})
		})
	}
}
