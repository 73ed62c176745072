// Package kafka serves streams to Kafka's clients, as one broker that leads every
// partition and coordinates every group and transaction.
//
// It turns requests into calls on a broker.Client and package stream, and owns no
// file. One goroutine reads each connection. It goes on reading while produce
// requests wait for the disk, and serves any other once those have been answered.
package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"log/slog"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/transport"
)

// The defaults of Options.
const (
	DefaultMaxMessageBytes = adapter.DefaultMaxMessageBytes
	DefaultOffsetRetention = 7 * 24 * time.Hour
)

// maxUnsavedBytes bounds the records of all connections that wait for the disk.
const maxUnsavedBytes = 32 << 20

// Options configures a Server. A zero takes its default.
type Options struct {
	Broker *broker.Broker
	Users  *auth.Registry
	Logger *slog.Logger
	VHost  string

	NoAutoCreate    bool
	Partitions      int           // Of a topic that is created without a number.
	Defaults        stream.Config // For topics that are created here.
	OffsetRetention time.Duration // Of a group without members. Negative means for ever.
	MaxMessageBytes int           // Of a batch, whatever its topic allows.
}

// Node is a broker as clients are told of it.
type Node struct {
	ID        int32
	Address   string // HOST:PORT. Empty means the one that the client dialled.
	Leads     bool
	Reachable bool
}

// Server serves any number of connections.
type Server struct {
	opts      Options
	clusterID string
	groups    *coordinator

	unsaved     *semaphore.Weighted
	unsent      atomic.Int64 // The bytes of fetched records that clients have yet to take.
	connections atomic.Int64
	warnings    *adapter.Warnings
}

// NewServer takes up the groups that had members. Close must follow.
func NewServer(opts Options) *Server {
	opts.VHost, opts.Partitions = cmp.Or(opts.VHost, "/"), cmp.Or(opts.Partitions, 1)
	opts.MaxMessageBytes = cmp.Or(opts.MaxMessageBytes, DefaultMaxMessageBytes)
	opts.OffsetRetention = cmp.Or(opts.OffsetRetention, DefaultOffsetRetention)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	identity := opts.Broker.Store().Identity()
	return &Server{
		opts: opts, clusterID: base64.RawURLEncoding.EncodeToString(identity[:]), groups: startCoordinator(&opts),
		unsaved: semaphore.NewWeighted(maxUnsavedBytes), warnings: adapter.NewWarnings(opts.Logger),
	}
}

// Close stops the groups' timers. The connections must have ended.
func (s *Server) Close() { s.groups.close() }

// Protocol plugs the server into a listener of its own. nodes lists the nodes as
// that listener's clients reach them, of which one leads.
func (s *Server) Protocol(nodes func() []Node) transport.Protocol {
	return transport.Protocol{Serve: func(ctx context.Context, socket net.Conn, opening transport.Opening) {
		newConn(ctx, s, socket, nodes).run(opening)
	}}
}

// Connections returns how many connections are open.
func (s *Server) Connections() int { return int(s.connections.Load()) }

// at returns where a client reaches a node.
func (c *conn) at(n Node) (host string, port int32) {
	host, digits, _ := net.SplitHostPort(cmp.Or(n.Address, c.Socket.LocalAddr().String()))
	number, _ := strconv.ParseUint(digits, 10, 16) // The address has been checked, or is a socket's.
	return host, int32(number)
}
