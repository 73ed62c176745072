// Package config holds a broker's settings as one typed Config, reads
// weft.toml into it, and writes it out again. Its subpackages translate other
// brokers' files.
//
// Load checks everything that can be checked without starting a broker, and
// reads the passwords and certificates that the file points to. No error
// quotes a password.
package config

import (
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/destination"
)

const (
	// DefaultAMQPPort is AMQP's registered port.
	DefaultAMQPPort = 5672
	// MaxMessageBytes is the highest message size that can be configured.
	MaxMessageBytes = 128 << 20
	// LeastFrameBytes is the smallest size that AMQP 0-9-1 allows for frames.
	LeastFrameBytes = 4 << 10
	// MostFrameBytes is the highest frame size that can be configured.
	MostFrameBytes = 16 << 20
	// Never is a timeout that does not run out.
	Never time.Duration = -1
)

// Config is everything that can be set for one broker.
type Config struct {
	Name            string // Empty: made from the host name.
	DataDir         string
	VHosts          []string
	Cell            Cell
	Listen          Listen
	TLS             TLS // For Listen.AMQPS. Its CA, if any, must have signed clients' certificates.
	Listeners       []Listener
	Kafka           KafkaOptions
	MQTT            MQTTOptions
	XMPP            XMPPOptions
	RocketMQ        RocketMQOptions
	Users           []auth.UserSpec
	Links           []Link
	Broadcasts      []Broadcast
	ClusterLogin    ClusterLogin
	Advertise       string        // HOST:PORT that a cluster's members pass on as this broker's. It may be empty.
	InDoubtTimeout  time.Duration // Zero: the network's default.
	Balances        []Balance     // None: every address, by BalancePull.
	Redistributions []Redistribution
	Destinations    destination.Rules
	Catalog         Catalog
	Limits          Limits
	Log             Log
}

// Link is another broker that this one dials.
type Link struct {
	Address        string
	Standby        []string // Dialled in turn while Address does not answer; one link is up at a time.
	Discover       string   // In place of Address: where to find brokers. See ParseSource.
	Hearing        Hearing
	Cluster        bool   // Both ends prove Config.ClusterLogin, in place of User and Password.
	User, Password string // Empty for an anonymous login.
	TLS            *TLS   // Nil for plain TCP.
	// Include and Exclude hold topic-exchange patterns, which may start with "queue:" or "topic:".
	Include, Exclude []string
	OneWay           bool // Messages only leave this broker.
	MaxHops          int  // Zero: no limit.
}

// Limits bounds what a broker uses. A zero leaves the choice to the part
// that enforces the limit.
type Limits struct {
	MemoryBytes     int64
	FreeDiskBytes   int64
	MessageBytes    int
	OutboxBytes     int64
	Connections     int
	Heartbeat       time.Duration // It may be Never.
	FrameBytes      int
	Channels        uint16
	ConsumerTimeout time.Duration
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
		Listen: Listen{
			AMQP: "127.0.0.1:5672", OpenWire: "127.0.0.1:61616", STOMP: "127.0.0.1:61613", HTTP: "127.0.0.1:15672",
			MQTT: "127.0.0.1:1883", XMPP: "127.0.0.1:5222", Kafka: "127.0.0.1:9092", RocketMQ: "127.0.0.1:10911", RocketMQNames: "127.0.0.1:9876",
			OptionalOthers: true, OptionalHTTP: true,
		},
		Users: []auth.UserSpec{auth.Guest(), auth.Anonymous()},
	}
}

// SplitAddress takes HOST:PORT apart.
func SplitAddress(address string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return "", 0, err
	}
	return host, int(number), nil
}
