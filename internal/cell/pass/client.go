// Package pass takes a client from the node that it dialled to the leader of the cell.
//
// TLS ends at the node that was dialled. That node opens a connection to the
// leader, says who the client is, and once the leader has agreed copies bytes both ways.
//
//	node                          leader
//	size, Client          ──▶
//	                      ◀──     size, verdict, reason
//	the client's bytes    ◀─▶     the broker's bytes
//
// The leader believes what it is told, as only a node of the cell can connect.
package pass

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/transport"
)

const headerVersion = 1

// Client is what the leader would know of a connection if it had accepted it itself.
type Client struct {
	Listener      string // Its name.
	HTTP          bool   // The listener serves the API. There is then no Opening.
	Remote, Local netip.AddrPort
	Opening       transport.Opening
	TLS           *tls.ConnectionState // Nil if the connection is plain.
}

// Describe returns the client of a connection whose TLS handshake, if any, is over.
func Describe(listener string, conn net.Conn, opening transport.Opening) Client {
	c := Client{Listener: listener, Remote: addressOf(conn.RemoteAddr().String()), Local: addressOf(conn.LocalAddr().String()), Opening: opening}
	if secure, ok := conn.(*tls.Conn); ok {
		c.TLS = new(secure.ConnectionState())
	}
	return c
}

// addressOf returns the zero address for what is none, which is not a loopback one.
func addressOf(text string) netip.AddrPort {
	address, _ := netip.ParseAddrPort(text)
	return address
}

func (c Client) append(dst []byte) []byte {
	dst = append(dst, headerVersion, binenc.Bits(c.HTTP, c.TLS != nil))
	for _, field := range []string{c.Listener, c.Remote.String(), c.Local.String(), string(c.Opening[:])} {
		dst = binenc.AppendString(dst, field)
	}
	if c.TLS == nil {
		return dst
	}
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(c.TLS.Version)), uint64(c.TLS.CipherSuite))
	var chain []string
	if len(c.TLS.VerifiedChains) > 0 {
		for _, certificate := range c.TLS.PeerCertificates {
			chain = append(chain, string(certificate.Raw))
		}
	}
	return binenc.AppendStrings(binenc.AppendString(dst, c.TLS.ServerName), chain)
}

func parseClient(b []byte) (c Client, err error) {
	r := binenc.NewReader(b)
	if version := r.Byte(); version != headerVersion {
		return c, fmt.Errorf("a node passes clients on in version %d, and the leader knows only version %d", version, headerVersion)
	}
	var secure bool
	r.Bits(&c.HTTP, &secure)
	c.Listener = r.Text()
	for _, address := range []*netip.AddrPort{&c.Remote, &c.Local} {
		if *address, err = netip.ParseAddrPort(r.Text()); err != nil {
			r.Fail(err)
		}
	}
	copy(c.Opening[:], r.Bytes())
	if secure {
		c.TLS = parseTLS(&r)
	}
	if err := r.End(); err != nil {
		return Client{}, fmt.Errorf("the description of a client is malformed: %w", err)
	}
	return c, nil
}

func parseTLS(r *binenc.Reader) *tls.ConnectionState {
	state := &tls.ConnectionState{HandshakeComplete: true, Version: uint16(r.Uvarint()), CipherSuite: uint16(r.Uvarint()), ServerName: r.Text()}
	for _, raw := range r.Strings() {
		certificate, err := x509.ParseCertificate([]byte(raw))
		if err != nil {
			r.Fail(err)
			break
		}
		state.PeerCertificates = append(state.PeerCertificates, certificate)
	}
	return state
}

// Over returns a connection that carries the client's bytes, and has its addresses and TLS state.
func (c Client) Over(conn net.Conn) net.Conn {
	return &passed{Conn: conn, remote: net.TCPAddrFromAddrPort(c.Remote), local: net.TCPAddrFromAddrPort(c.Local), state: c.TLS}
}

type passed struct {
	net.Conn
	remote, local net.Addr
	state         *tls.ConnectionState
}

func (p *passed) RemoteAddr() net.Addr { return p.remote }
func (p *passed) LocalAddr() net.Addr  { return p.local }
func (p *passed) Close() error         { return transport.SocketOf(p.Conn).Close() }
func (p *passed) CloseWrite() error    { return transport.CloseWrite(transport.SocketOf(p.Conn)) }

// Passed marks the connection for transport.Passed.
func (*passed) Passed() {}

// ConnectionState is the client's, never that of the connection between the nodes.
func (p *passed) ConnectionState() (state tls.ConnectionState) {
	if p.state != nil {
		state = *p.state
	}
	return state
}
