// Package gate decides who an HTTP request comes from.
//
// It checks basic credentials and the console's sessions, slows those who guess
// passwords, and refuses what a browser sends on behalf of another site. What a
// user may then do is for the route to decide.
package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weftmq/weft/internal/auth"
)

// Gate is safe for concurrent use. All of a broker's HTTP listeners share one.
type Gate struct {
	users      *auth.Registry
	logger     *slog.Logger
	throttle   throttle
	sessions   sessions
	origins    http.CrossOriginProtection
	complaints rate.Sometimes
}

// New returns a gate for the users of a registry.
func New(users *auth.Registry, logger *slog.Logger) *Gate {
	return &Gate{users: users, logger: logger, complaints: rate.Sometimes{First: 10, Interval: 10 * time.Second}}
}

// Admit returns the user who sent r. If there is none, it has answered r.
func (g *Gate) Admit(w http.ResponseWriter, r *http.Request) (*auth.User, bool) {
	if g.refusesOtherSite(w, r) {
		return nil, false
	}
	if token, ok := bearer(r); ok {
		return g.resume(w, r, token)
	}
	return g.checkPassword(w, r, basicChallenge)
}

// UserName returns the name under which a request was admitted.
func (g *Gate) UserName(r *http.Request) string {
	name, _, _ := r.BasicAuth()
	if token, ok := bearer(r); ok {
		name, _, _ = g.sessions.use(token)
	}
	return name
}

// checkPassword is Admit for basic credentials. A refusal invites the client to log in by scheme.
func (g *Gate) checkPassword(w http.ResponseWriter, r *http.Request, scheme string) (*auth.User, bool) {
	name, password, _ := r.BasicAuth()
	if name == "" { // Anonymous clients may send messages, not look into the broker.
		challenge(w, scheme, "Not_Authorized")
		return nil, false
	}
	who := named(Source(r.RemoteAddr), name)
	last, _ := r.Context().Value(lastLogin{}).(*atomic.Uint64)
	// The wait comes before the check: after it, a guesser would read any delay as "wrong" and hang up.
	if returning := last != nil && last.Swap(0) == who.nameHash; !returning && g.await(w, r, who) != nil {
		Refuse(w, http.StatusTooManyRequests, "too_many_requests", "this login was waiting its turn after wrong passwords")
		return nil, false
	}
	user, err := g.users.Login(name, password, peerAddr(r.RemoteAddr))
	if g.throttle.record(who, err == nil); err == nil && last != nil {
		last.Store(who.nameHash)
	}
	if err == nil && g.needsNoSecret(name) && mayBeRebound(r) {
		Refuse(w, http.StatusForbidden, "forbidden",
			"a page of another site may not use this API, and a login that needs no secret works only at localhost or an IP address")
		return nil, false
	} else if err == nil {
		return user, true
	}
	const maxNameChars = 100
	g.complaints.Do(func() {
		g.logger.Warn("an HTTP login was refused", "user", fmt.Sprintf("%.*s", maxNameChars, name), "from", r.RemoteAddr, "error", err)
	})
	if errors.Is(err, auth.ErrLoopbackOnly) {
		challenge(w, scheme, "User can only log in via localhost")
	} else {
		challenge(w, scheme, "Not_Authorized")
	}
	return nil, false
}

// lastLogin is the context's key for the hash of the name that a connection's last request proved.
type lastLogin struct{}

// ConnContext is for an http.Server. With it, a connection that has logged in does not wait behind guessers.
func ConnContext(ctx context.Context, _ net.Conn) context.Context {
	return context.WithValue(ctx, lastLogin{}, new(atomic.Uint64))
}

// await returns when it is the request's turn. The wait does not count against its time limits.
func (g *Gate) await(w http.ResponseWriter, r *http.Request, who subject) error {
	bySource, byName := g.throttle.delays(who)
	if bySource == 0 && byName == 0 {
		return nil
	}
	if server, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok && server.WriteTimeout > 0 {
		control := http.NewResponseController(w)
		_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{}) // They fail only if the client has gone.
		defer func() {
			_, _ = control.SetReadDeadline(time.Now().Add(server.ReadTimeout)), control.SetWriteDeadline(time.Now().Add(server.WriteTimeout))
		}()
	}
	if err := g.throttle.stand(r.Context(), who.wholeSource(), bySource); err != nil {
		return err
	}
	return g.throttle.stand(r.Context(), who.wholeName(), byName)
}

// needsNoSecret reports whether anyone could have logged in under a name that has just been admitted.
func (g *Gate) needsNoSecret(name string) bool {
	_, known := g.users.Lookup(name)
	return !known || name == auth.GuestName
}

// refusesOtherSite answers whatever another site's page asks for, but for a link that a person follows.
func (g *Gate) refusesOtherSite(w http.ResponseWriter, r *http.Request) bool {
	site, destination := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Sec-Fetch-Dest")
	embedded := (site == "cross-site" || site == "same-site") && destination != "" && destination != "document"
	if !embedded && g.origins.Check(r) == nil {
		return false
	}
	Refuse(w, http.StatusForbidden, "forbidden", "a page of another site may not use this API")
	return true
}

// mayBeRebound reports whether a page sent r from a site that has a name of its
// own. Any site can point its name at 127.0.0.1, and then counts as the same origin.
func mayBeRebound(r *http.Request) bool {
	// A page's own GET has no Origin. It has Accept-Language, which the page can change but not
	// remove, and over plain HTTP no Sec-Fetch-Mode. Node's fetch sends both, and other tools neither.
	_, hasLanguage := r.Header["Accept-Language"]
	if r.Header.Get("Origin") == "" && r.Referer() == "" && (!hasLanguage || r.Header.Get("Sec-Fetch-Mode") != "") {
		return false
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	_, err := netip.ParseAddr(host)
	return err != nil && !strings.EqualFold(host, "localhost")
}

const (
	basicChallenge  = `Basic realm="Weft", charset="UTF-8"`
	bearerChallenge = `Bearer realm="Weft"` // At this a browser opens no dialog of its own.
)

func challenge(w http.ResponseWriter, scheme, reason string) {
	w.Header().Set("WWW-Authenticate", scheme)
	Refuse(w, http.StatusUnauthorized, "not_authorized", reason)
}

// WarningHeader holds, as a quoted string, something that a request set to no effect.
const WarningHeader = "Weft-Warning"

// Refuse answers with an error in the form that RabbitMQ's clients read.
func Refuse(w http.ResponseWriter, status int, kind, reason string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(map[string]string{"error": kind, "reason": reason}) // It fails only if the client has gone.
}

// Source returns the machine that HOST:PORT stands for. For IPv6 that is a /64,
// since one machine may have all of it.
func Source(remote string) netip.Addr {
	peer, _ := netip.ParseAddrPort(remote) // All peers without an address count as one.
	address := peer.Addr().Unmap()
	if address.Is6() {
		const machineBits = 64
		return netip.PrefixFrom(address, machineBits).Masked().Addr()
	}
	return address
}

// peerAddr makes a net.Addr of a request's RemoteAddr.
type peerAddr string

func (peerAddr) Network() string  { return "tcp" }
func (a peerAddr) String() string { return string(a) }
