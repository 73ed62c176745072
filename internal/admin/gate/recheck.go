package gate

import "net/http"

// Recheck reports whether the token or password by which a long request was admitted still holds.
func (g *Gate) Recheck(r *http.Request) bool {
	name, password, ok := r.BasicAuth()
	if token, isSession := bearer(r); isSession {
		name, password, ok = g.sessions.use(token)
	}
	if !ok {
		return false
	}
	_, err := g.users.Login(name, password, peerAddr(r.RemoteAddr))
	return err == nil
}
