package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// The range lies below the ports that the kernel gives to outgoing
// connections, one of which could otherwise take a broker's during a restart.
const (
	firstPort    = 27000
	portCount    = 5000
	portAttempts = 100
)

// claims holds a UDP socket on each port handed out. That tells test processes
// that run side by side that the TCP port is spoken for, even while its broker is down.
var claims struct {
	sync.Mutex
	sockets []net.PacketConn
}

// FreeAddress returns a loopback HOST:PORT that is this process's until it exits.
func FreeAddress() (string, error) {
	var err error
	for range portAttempts {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+rand.IntN(portCount)))
		if err = claim(address); err == nil {
			return address, nil
		}
	}
	return "", fmt.Errorf("no free port on loopback: %w", err)
}

func claim(address string) error {
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		_ = socket.Close()
		return err
	}
	claims.Lock()
	defer claims.Unlock()
	claims.sockets = append(claims.sockets, socket)
	return listener.Close()
}

func freeAddresses(addresses ...*string) (err error) {
	for _, address := range addresses {
		if *address, err = FreeAddress(); err != nil {
			return err
		}
	}
	return nil
}

func accepts(address string) bool {
	socket, err := net.Dial("tcp", address)
	return err == nil && socket.Close() == nil
}
