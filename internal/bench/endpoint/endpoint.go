// Package endpoint connects the command-line clients to the broker that an AMQP
// URL names. Nothing it returns, errors included, prints the URL's password.
package endpoint

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/config"
)

const (
	// OpenTimeout bounds connecting, and then the AMQP handshake.
	OpenTimeout = 10 * time.Second

	heartbeat = 30 * time.Second
)

// The library's own error quotes the URL, so this one stands in for all of them.
var errBadURL = errors.New("the URL is not of the form amqp[s]://USER:PASSWORD@HOST:PORT/VHOST; " +
	"percent-encode any space or @ : / ? # % in the user, password or virtual host")

// Endpoint is a broker's address, with what is needed to log in.
type Endpoint struct {
	uri amqp.URI
	tls *tls.Config
}

// Parse reads an amqp:// or amqps:// URL, and the certificates that its
// cacertfile, certfile and keyfile parameters name.
func Parse(url string) (*Endpoint, error) {
	_, rest, hasScheme := strings.Cut(url, "://")
	// A bare / ? or # in a password ends the authority early, and the pieces
	// would then be printed as a port and a virtual host.
	end := strings.IndexAny(rest, "/?#")
	uri, err := amqp.ParseURI(url)
	if err != nil || !hasScheme || (end >= 0 && strings.Contains(rest[end:], "@")) {
		return nil, errBadURL
	}
	e := &Endpoint{uri: uri}
	if uri.Scheme == "amqps" {
		if e.tls, err = tlsConfig(uri); err != nil {
			return nil, err
		}
	}
	return e, nil
}

func tlsConfig(uri amqp.URI) (*tls.Config, error) {
	settings := &tls.Config{ServerName: uri.Host, MinVersion: tls.VersionTLS12}
	if uri.ServerName != "" {
		settings.ServerName = uri.ServerName
	}
	if uri.CACertFile != "" {
		pem, err := config.ReadText(uri.CACertFile)
		if err != nil {
			return nil, fmt.Errorf("cacertfile: %w", err)
		}
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("cacertfile: %s holds no PEM certificate", uri.CACertFile)
		}
	}
	if uri.CertFile != "" || uri.KeyFile != "" {
		pair, err := readKeyPair(uri.CertFile, uri.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("certfile and keyfile: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}

func readKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := config.ReadText(certFile)
	key, keyErr := config.ReadText(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return config.KeyPair(string(cert), string(key))
}

// String returns the broker's HOST:PORT.
func (e *Endpoint) String() string { return net.JoinHostPort(e.uri.Host, strconv.Itoa(e.uri.Port)) }

// VHost returns the virtual host to open.
func (e *Endpoint) VHost() string { return e.uri.Vhost }

// PlainResponse returns the login for the PLAIN mechanism. It holds the password.
func (e *Endpoint) PlainResponse() string { return e.uri.PlainAuth().Response() }

// Connect opens a socket, with TLS if the URL asks for it. Its deadline is
// OpenTimeout away, for the caller to lift after the handshake.
func (e *Endpoint) Connect(ctx context.Context) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: OpenTimeout}
	dial := dialer.DialContext
	if e.tls != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: e.tls}).DialContext
	}
	socket, err := dial(ctx, "tcp", e.String())
	if err != nil {
		return nil, fmt.Errorf("cannot reach a broker at %v: %w", e, err)
	}
	if err := socket.SetDeadline(time.Now().Add(OpenTimeout)); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return socket, nil
}

// Open logs in over a socket from Connect, and closes the socket if it cannot.
func (e *Endpoint) Open(socket net.Conn) (*amqp.Connection, error) {
	conn, err := amqp.Open(socket, amqp.Config{
		SASL: []amqp.Authentication{e.uri.PlainAuth()}, Vhost: e.VHost(), Heartbeat: heartbeat, Locale: "en_US",
	})
	if err != nil {
		_ = socket.Close()
		return nil, e.Refusal(err)
	}
	return conn, nil
}

// Refusal explains a failed handshake.
func (e *Endpoint) Refusal(cause error) error {
	return fmt.Errorf("cannot log in at %v as user %q to virtual host %q: %w", e, e.uri.Username, e.VHost(), cause)
}

// Dial connects and logs in. The context bounds only that.
func (e *Endpoint) Dial(ctx context.Context) (*amqp.Connection, error) {
	socket, err := e.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	return e.Open(socket)
}

// EnsureQueue returns the queue's state. It declares the queue, durable and
// with the given arguments, only if it is missing, so one that exists keeps its own.
func EnsureQueue(conn *amqp.Connection, name string, arguments amqp.Table) (amqp.Queue, error) {
	queue, err := InspectQueue(conn, name)
	if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Code != amqp.NotFound {
		return queue, err
	}
	return onChannel(conn, func(ch *amqp.Channel) (amqp.Queue, error) {
		return ch.QueueDeclare(name, true, false, false, false, arguments)
	})
}

// InspectQueue returns the state of a queue that exists.
func InspectQueue(conn *amqp.Connection, name string) (amqp.Queue, error) {
	return onChannel(conn, func(ch *amqp.Channel) (amqp.Queue, error) {
		return ch.QueueDeclarePassive(name, true, false, false, false, nil)
	})
}

// onChannel gives f a channel of its own, because a refusal closes it.
func onChannel(conn *amqp.Connection, f func(*amqp.Channel) (amqp.Queue, error)) (amqp.Queue, error) {
	ch, err := conn.Channel()
	if err != nil {
		return amqp.Queue{}, err
	}
	queue, err := f(ch)
	if err != nil {
		return amqp.Queue{}, err
	}
	return queue, ch.Close()
}
