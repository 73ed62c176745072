package ui

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func get(urlPath, etag string) *httptest.ResponseRecorder {
	mux := http.NewServeMux()
	Mount(mux, nil)
	r, w := httptest.NewRequest(http.MethodGet, urlPath, nil), httptest.NewRecorder()
	r.Header.Set("If-None-Match", etag)
	mux.ServeHTTP(w, r)
	return w
}

var reference = regexp.MustCompile(`(?m)(?:^import .* from |<.* (?:href|src)=)"([^"]+)"`)

// A file that is missing, or has the wrong type, leaves the whole console blank.
func TestThePageReachesEveryFileAndNothingOutside(t *testing.T) {
	reached := map[string]bool{}
	var visit func(urlPath string)
	visit = func(urlPath string) {
		if reached[urlPath] {
			return
		}
		reached[urlPath] = true
		w := get(urlPath, "")
		policy := w.Header().Get("Content-Security-Policy")
		if w.Code != http.StatusOK || w.Header().Get("Content-Type") == "" || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has status %d and %v", urlPath, w.Code, w.Header())
		}
		for _, match := range reference.FindAllStringSubmatch(w.Body.String(), -1) {
			visit(path.Join(path.Dir(urlPath), match[1]))
		}
	}
	visit("/")
	err := fs.WalkDir(static, "static", func(name string, entry fs.DirEntry, err error) error {
		name = strings.TrimPrefix(name, "static/")
		if err == nil && !entry.IsDir() && !reached[prefix+name] && name != "index.html" && path.Dir(name) != "types" {
			t.Errorf("nothing loads %s", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFileIsSentAgainOnlyIfItHasChanged(t *testing.T) {
	etag := get("/ui/main.js", "").Header().Get("ETag")
	if same, other := get("/ui/main.js", etag).Code, get("/ui/routes.js", etag).Code; same != http.StatusNotModified || other != http.StatusOK {
		t.Errorf("the same file has status %d, and another %d", same, other)
	}
}

func TestOnlyFilesAreServed(t *testing.T) {
	for _, urlPath := range []string{"/ui/", "/ui/lib", "/ui/absent.js", "/ui/%2E%2E/ui.go", "/elsewhere"} {
		if w := get(urlPath, ""); w.Code != http.StatusNotFound {
			t.Errorf("%s has status %d", urlPath, w.Code)
		}
	}
}
