package gate

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/auth"
)

// consoleTags are those of which a user needs one to see anything in the console.
var consoleTags = []string{auth.TagManagement, auth.TagPolicymaker, auth.TagMonitoring, auth.TagAdministrator}

// OpenSession trades basic credentials for a bearer token, so that a browser need not keep a password.
// It is no cookie, since a browser would send that to every other port of the host.
func (g *Gate) OpenSession(w http.ResponseWriter, r *http.Request) {
	if g.refusesOtherSite(w, r) {
		return
	}
	user, ok := g.checkPassword(w, r, bearerChallenge)
	if !ok {
		return
	}
	if !slices.ContainsFunc(consoleTags, user.HasTag) {
		challenge(w, bearerChallenge, "this user needs one of the tags "+strings.Join(consoleTags, ", "))
		return
	}
	name, password, _ := r.BasicAuth()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_ = json.NewEncoder(w).Encode(map[string]string{"token": g.sessions.open(name, password)}) // It fails only if the client has gone.
}

// CloseSession ends the session of the request's token, if there is one.
func (g *Gate) CloseSession(w http.ResponseWriter, r *http.Request) {
	if !g.refusesOtherSite(w, r) {
		token, _ := bearer(r)
		g.sessions.close(token)
		w.WriteHeader(http.StatusNoContent)
	}
}

// resume logs in again for each request, so a session has no right that its password would not have now.
func (g *Gate) resume(w http.ResponseWriter, r *http.Request, token string) (*auth.User, bool) {
	if name, password, ok := g.sessions.use(token); ok {
		user, err := g.users.Login(name, password, peerAddr(r.RemoteAddr))
		if err == nil {
			return user, true
		}
		g.sessions.close(token)
	}
	w.Header().Set("WWW-Authenticate", bearerChallenge)
	Refuse(w, http.StatusUnauthorized, "session_ended", "the session has ended; log in again")
	return nil, false
}

func bearer(r *http.Request) (token string, ok bool) {
	return strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
}
