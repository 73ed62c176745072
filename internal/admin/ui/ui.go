// Package ui serves the web console: plain ES modules, embedded as they are written.
//
// The files hold no data, so they need no login. The page gets everything from
// the HTTP API, with the rights of whoever has logged in.
package ui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/admin/gate"
)

//go:embed static
var static embed.FS

const (
	prefix      = "/ui/"
	sessionPath = prefix + "session"

	// contentPolicy allows the console's own files and requests. With Trusted Types and
	// no policy to make them, the browser refuses to parse any string as markup or code.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

// contentTypes does not ask the system, whose table may call a module plain text.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Mount adds the console's page at /, its files, and its log-in.
func Mount(mux *http.ServeMux, g *gate.Gate) {
	mux.HandleFunc("GET /{$}", ServeFile)
	mux.HandleFunc("GET "+prefix, ServeFile)
	mux.HandleFunc("POST "+sessionPath, g.OpenSession)
	mux.HandleFunc("DELETE "+sessionPath, g.CloseSession)
}

// IsFile reports whether a GET of urlPath is for ServeFile.
func IsFile(urlPath string) bool { return urlPath == "/" || strings.HasPrefix(urlPath, prefix) }

// ServeFile answers with one of the console's files.
func ServeFile(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, prefix)
	if name == "/" {
		name = "index.html"
	}
	content, err := static.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-cache") // An upgrade shows at the next load.
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
