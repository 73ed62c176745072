// Package peer makes the connections between the nodes of a cell. Each is TLS
// 1.3, and is handed over only once both ends have proved the cell's secret.
//
//	dialler                                  acceptor
//	TLS                              ◀─▶     TLS
//	hello: both names, the kind      ──▶
//	                                 ◀──     challenge: a share
//	response: a share, a proof       ──▶
//	                                 ◀──     answer: a proof and a pass, or a refusal
//
// The proofs are those of package pake, and cover the TLS session and the hello.
// So they cannot be passed on, and a stranger gains one guess at the secret for
// each attempt. One who is dialled also reads the hello; one who dials is told
// nothing.
//
// A pass is a random key that the acceptor honours until its process ends. A
// dialler that holds one signs its hello with it, and is answered in kind at
// once. A pass cannot be guessed, so its use is not limited: wrong secrets from
// the same machine do not hold up a node that has been let in before.
package peer

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/pake"
)

const (
	// protocol is the name that TLS negotiates.
	protocol = "weft-cell/1"
	// handshakeTimeout bounds a handshake at both ends, waiting included.
	handshakeTimeout = 10 * time.Second
	maxNameBytes     = 255
)

// Options describes a node.
type Options struct {
	Name, Secret string
	// TLS, if set, holds a dialler's settings: the node's certificate, and in
	// RootCAs the authorities that must have signed the other end's, whoever dials.
	TLS    *tls.Config
	Logger *slog.Logger // Nil logs nothing.
}

// Endpoint is one node's end of all its connections. It is safe for concurrent use.
type Endpoint struct {
	name, secret string
	tls          atomic.Pointer[roles]
	passKey      []byte // Each pass that this node gives is derived from it.
	guesses      pake.Guesses
	complaints   complaints

	mu      sync.Mutex
	targets map[targetKey]*target
}

// roles are a node's TLS settings as a dialler and as an acceptor.
type roles struct{ client, server *tls.Config }

// New returns an endpoint, which holds nothing that needs closing.
func New(opts Options) (*Endpoint, error) {
	if err := checkName(opts.Name); err != nil {
		return nil, err
	}
	if opts.Secret == "" {
		return nil, errors.New("the cell has no secret")
	}
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	e := &Endpoint{
		name: opts.Name, secret: opts.Secret, passKey: []byte(rand.Text()),
		complaints: complaints{logger: opts.Logger}, targets: map[targetKey]*target{},
	}
	apply, err := e.PrepareTLS(opts.TLS)
	if err != nil {
		return nil, err
	}
	apply()
	return e, nil
}

// PrepareTLS checks a replacement for Options.TLS. Once apply is called, new connections use it.
func (e *Endpoint) PrepareTLS(own *tls.Config) (apply func(), err error) {
	client, server, err := tlsSettings(own)
	if err != nil {
		return nil, err
	}
	return func() { e.tls.Store(&roles{client, server}) }, nil
}

// Certificates returns those of Options.TLS or its replacement, and never a throw-away one.
func (e *Endpoint) Certificates() []tls.Certificate { return e.tls.Load().client.Certificates }

func checkName(name string) error {
	if name == "" || len(name) > maxNameBytes {
		return fmt.Errorf("a node's name must have 1 to %d bytes", maxNameBytes)
	}
	return nil
}

func tlsSettings(own *tls.Config) (client, server *tls.Config, err error) {
	switch {
	case own == nil:
		if server, err = pake.ThrowawayTLS(); err != nil {
			return nil, nil, err
		}
		client, server = pake.UnverifiedTLS(), server.Clone()
	case len(own.Certificates) == 0 || own.RootCAs == nil:
		return nil, nil, errors.New("a cell's TLS needs a certificate, its key, and the authorities to trust")
	default:
		client, server = own.Clone(), &tls.Config{Certificates: own.Certificates, ClientCAs: own.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert}
		// Shown even to a node that does not trust its authority, which can then say so.
		client.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own.Certificates[0], nil }
	}
	for _, settings := range []*tls.Config{client, server} {
		settings.MinVersion, settings.NextProtos = tls.VersionTLS13, []string{protocol}
		settings.SessionTicketsDisabled, settings.DynamicRecordSizingDisabled = true, true
	}
	server.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if !slices.Contains(hello.SupportedProtos, protocol) {
			return nil, errForeignClient
		}
		return nil, nil
	}
	return client, server, nil
}

// acquire takes a place in a semaphore, and returns what gives it back.
func acquire(ctx context.Context, places chan struct{}) (release func(), err error) {
	select {
	case places <- struct{}{}:
		return func() { <-places }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
