// Package config holds a broker's settings as one typed Config, and reads
// weft.toml into it.
//
// Load checks everything that can be checked without starting a broker, and
// reads the passwords and certificates that the file points to. No error
// quotes a password.
package config

import (
	"fmt"
	"log/slog"
	"math"
	"net"
	"strconv"
	"time"

	"github.com/weftmq/weft/internal/auth"
)

const (
	// DefaultAMQPPort is AMQP's registered port.
	DefaultAMQPPort = 5672
	// MaxMessageBytes is the highest message size that can be configured.
	MaxMessageBytes = 128 << 20
	// Never is a timeout that does not run out.
	Never time.Duration = -1
)

// Config is everything that can be set for one broker.
type Config struct {
	Name           string // Empty: made from the host name.
	DataDir        string
	VHosts         []string
	Listen         Listen
	TLS            TLS // For Listen.AMQPS. Its CA, if any, must have signed clients' certificates.
	Users          []auth.UserSpec
	Links          []Link
	InDoubtTimeout time.Duration // Zero: the network's default.
	Limits         Limits
	Log            Log
}

// Listen holds the address of each listener. An empty one does not listen.
type Listen struct {
	AMQP, AMQPS, HTTP string
}

// Link is another broker that this one dials.
type Link struct {
	Address, User, Password string
	TLS                     *TLS // Nil for plain TCP.
	Include, Exclude        []string
}

// Limits bounds what a broker uses. A zero leaves the choice to the part
// that enforces the limit.
type Limits struct {
	MemoryBytes     int64
	FreeDiskBytes   int64
	MessageBytes    int
	OutboxBytes     int64
	Connections     int
	Heartbeat       time.Duration
	DuplicateWindow time.Duration
	DuplicateKeys   int
}

// Log says what is logged, and how.
type Log struct {
	Level slog.Level
	JSON  bool
}

// Default returns the settings of a broker with no configuration file.
func Default() Config {
	return Config{
		DataDir: "weft-data",
		VHosts:  []string{"/"},
		Listen:  Listen{AMQP: "127.0.0.1:5672", HTTP: "127.0.0.1:15672"},
		Users:   []auth.UserSpec{auth.Guest()},
	}
}

// Offset returns the listeners with n added to each port. Port 0, which asks
// for any free port, stays.
func (l Listen) Offset(n int) (Listen, error) {
	for _, address := range []*string{&l.AMQP, &l.AMQPS, &l.HTTP} {
		host, port, err := SplitAddress(*address)
		if err != nil || port == 0 {
			continue
		}
		if n < 1-port || n > math.MaxUint16-port {
			return Listen{}, fmt.Errorf("an offset of %d takes port %d outside 1 to %d", n, port, math.MaxUint16)
		}
		*address = net.JoinHostPort(host, strconv.Itoa(port+n))
	}
	return l, nil
}

// SplitAddress takes HOST:PORT apart.
func SplitAddress(address string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	return host, int(number), err
}
