package mqtt

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/transport"
)

func TestAClientHasOnlySoLongToConnect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, socket := net.Pipe()
		began := time.Now()
		new(Server).Protocol(Listener{}).Serve(t.Context(), socket, transport.Opening([]byte("\x10\x20\x00\x04MQTT")))
		if lasted := time.Since(began); lasted != handshakeTimeout {
			t.Errorf("half a CONNECT lasted %v, want %v", lasted, handshakeTimeout)
		}
	})
}
