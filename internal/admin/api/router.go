package api

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/admin/gate"
)

// route is one method on one path. It cannot be written without its rule.
type route struct {
	pattern string // The method, a space, and the path below /api/, with a {name} for each part that varies.
	allowed rule
	handle  func(*API, *request) error
}

// Patterns returns every RabbitMQ route's method and path, such as "GET queues/{vhost}".
func Patterns() (patterns []string) {
	for _, route := range routes {
		patterns = append(patterns, route.pattern)
	}
	return patterns
}

// splitPath decodes each segment of a path below /api/. http.ServeMux would take
// the segment %2F for a trailing slash, and redirect a queue that is named "..".
func splitPath(u *url.URL) []string {
	raw := u.RawPath // EscapedPath would decode %2F in a path that has a character such as '|'.
	if raw == "" {
		raw = u.EscapedPath()
	}
	segments := strings.Split(strings.TrimSuffix(strings.TrimPrefix(raw, "/api/"), "/"), "/")
	for i, segment := range segments {
		segments[i], _ = url.PathUnescape(segment) // The server has refused a malformed path.
	}
	return segments
}

// fits reports whether segments are an instance of path, and if so names them in r.
func fits(path string, segments []string, r *http.Request) bool {
	if strings.Count(path, "/")+1 != len(segments) {
		return false
	}
	parts := strings.Split(path, "/")
	for i, part := range parts {
		// An empty name would turn a request for one thing into one for all. Only the default exchange has it.
		if varies := part[0] == '{'; !varies && part != segments[i] || segments[i] == "" && part != "{exchange}" && part != "{source}" {
			return false
		}
	}
	for i, part := range parts {
		if part[0] == '{' {
			r.SetPathValue(strings.Trim(part, "{}"), segments[i])
		}
	}
	return true
}

// find returns the first route that fits r, or else the methods that its path has.
func find(r *http.Request) (found *route, methods []string) {
	segments, wanted, routes := splitPath(r.URL), r.Method, routes
	if strings.HasPrefix(r.URL.Path, insightPrefix) {
		routes = insightRoutes
	}
	if wanted == http.MethodHead {
		wanted = http.MethodGet
	}
	for i := range routes {
		if method, path, _ := strings.Cut(routes[i].pattern, " "); method == wanted && fits(path, segments, r) {
			return &routes[i], nil
		}
	}
	for _, route := range routes {
		if method, path, _ := strings.Cut(route.pattern, " "); fits(path, segments, r) && !slices.Contains(methods, method) {
			methods = append(methods, method)
		}
	}
	return nil, methods
}

// ServeHTTP answers a request for a path below /api/.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := a.serve(&request{Request: r, w: w, query: r.URL.Query()}); err != nil {
		refusal := refusalOf(err)
		if refusal.status == http.StatusInternalServerError {
			a.Logger.Error("an HTTP request failed", "method", r.Method, "path", r.URL.EscapedPath(), "error", err)
		}
		gate.Refuse(w, refusal.status, refusal.kind, refusal.reason)
	}
}

func (a *API) serve(r *request) error {
	route, methods := find(r.Request)
	if route == nil {
		return offer(r, methods)
	}
	if route.allowed != nil {
		var admitted bool
		if r.user, admitted = a.Gate.Admit(r.w, r.Request); !admitted {
			return nil
		}
		if err := a.authorise(r, route.allowed); err != nil {
			return err
		}
	}
	return route.handle(a, r)
}

// offer answers a request that no route takes.
func offer(r *request, methods []string) error {
	if len(methods) == 0 {
		return errNotFound
	}
	allowed := strings.Join(append(methods, http.MethodOptions), ", ")
	if r.w.Header().Set("Allow", allowed); r.Method == http.MethodOptions {
		return nil
	}
	return &statusError{http.StatusMethodNotAllowed, "method_not_allowed", "this path takes " + allowed}
}
