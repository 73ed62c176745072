package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/weftmq/weft/internal/transport"
)

const (
	// stallTimeout is how long an HTTP client may take for each piece of a request or an answer.
	stallTimeout = 30 * time.Second

	maxIdleConnections = 32
	idleTimeout        = 5 * time.Second
)

var errUnanswered = errors.New("the cell's leader changed or was lost before it answered; the request may have taken effect")

// Proxy passes HTTP requests on one by one, so that a node can answer others on
// the same connection itself. The leader's own go the same way, through memory.
type Proxy struct {
	router *Router
	pool   http.Transport
	proxy  httputil.ReverseProxy
}

type clientKey struct{}

// turnedAwayError is the error of a request that was never sent.
type turnedAwayError struct{ error }

// NewProxy returns a proxy that has refuse answer the requests that the leader did not.
func NewProxy(r *Router, refuse func(w http.ResponseWriter, reason error)) *Proxy {
	p := &Proxy{router: r}
	p.pool = http.Transport{
		DialContext: p.dial, DisableCompression: true, MaxIdleConns: maxIdleConnections, IdleConnTimeout: idleTimeout,
		ExpectContinueTimeout: stallTimeout,
	}
	p.proxy = httputil.ReverseProxy{
		Rewrite: p.rewrite, Transport: &p.pool, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if _, unsent := errors.AsType[turnedAwayError](err); !unsent {
				err = errUnanswered
			}
			refuse(w, err)
		},
	}
	return p
}

// Close ends the connections that no request is using.
func (p *Proxy) Close() { p.pool.CloseIdleConnections() }

// Handler passes on the requests of the named listener.
func (p *Proxy) Handler(listener string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		local := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
		c := Client{Listener: listener, HTTP: true, Remote: addressOf(r.RemoteAddr), Local: addressOf(local.String()), TLS: r.TLS}
		r = r.WithContext(context.WithValue(r.Context(), clientKey{}, c))
		control := http.NewResponseController(w)
		r.Body = &patientBody{ReadCloser: r.Body, control: control}
		answer := patientWriter{w, control}
		p.proxy.ServeHTTP(answer, r)
		answer.extend()
	})
}

// rewrite changes nothing that the leader sees. The host that it makes up keeps
// each connection to the leader for one client's connection and one route.
func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	c := r.In.Context().Value(clientKey{}).(Client)
	_, period, _ := p.router.look()
	r.Out.URL.Scheme, r.Out.URL.RawQuery = "http", r.In.URL.RawQuery
	r.Out.URL.Host = fmt.Sprintf("%x.%x.%d", c.Remote.String(), c.Local.String(), period.number)
	r.Out.Host = cmp.Or(r.In.Host, c.Local.String())
	r.Out.Close = r.In.Close // No other client could use the connection.
	sizeBody(r.Out)
}

// sizeBody has a body end by its own count. The transport reads once more after the last byte, and the server
// closes the body when the answer begins. If the answer came first, that read would fail and cut it off.
func sizeBody(r *http.Request) {
	if r.Body != nil && r.ContentLength > 0 {
		r.Body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(r.Body, r.ContentLength), r.Body}
	}
}

func (p *Proxy) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	c := ctx.Value(clientKey{}).(Client)
	w, err := p.router.find(ctx, c)
	if err != nil {
		return nil, turnedAwayError{err}
	}
	if w.serve != nil {
		ours, theirs := net.Pipe()
		go w.serve(c.Over(theirs))
		return ours, nil
	}
	return &upstream{Conn: w.leader, stop: w.atEnd(func() { abort(w.leader) })}, nil
}

type upstream struct {
	net.Conn
	stop func() bool
}

func (u *upstream) Close() error {
	u.stop()
	return transport.SocketOf(u.Conn).Close()
}

// patientWriter and patientBody put a limit on each step in the place of the server's
// on the whole. The leader has its own, which for a backup or an import are longer.
type patientWriter struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (w patientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w patientWriter) extend() { _ = w.control.SetWriteDeadline(time.Now().Add(stallTimeout)) }

func (w patientWriter) WriteHeader(status int) {
	w.extend()
	w.ResponseWriter.WriteHeader(status)
}

func (w patientWriter) Write(b []byte) (int, error) {
	w.extend()
	return w.ResponseWriter.Write(b)
}

type patientBody struct {
	io.ReadCloser
	control *http.ResponseController
	ended   bool // The server then reads in the background, and a deadline would cancel the request.
}

func (b *patientBody) Read(into []byte) (int, error) {
	if !b.ended {
		_ = b.control.SetReadDeadline(time.Now().Add(stallTimeout))
	}
	n, err := b.ReadCloser.Read(into)
	b.ended = b.ended || err != nil
	return n, err
}
