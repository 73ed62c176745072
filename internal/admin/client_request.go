package admin

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/admin/gate"
)

const maxRefusalBytes = 1 << 20

// ErrNoAnswer marks a request that got no answer, and might get one later.
var ErrNoAnswer = errors.New("no answer from a broker's HTTP port")

// Request is a call of one route.
type Request struct {
	Method string
	Path   []string // The segments, as they are: any name may be one.
	Query  url.Values
	Header http.Header
	Body   []byte            // JSON.
	Warn   func(text string) // If set, it hears of what the request set to no effect.
}

// RefusedError is an answer that is not a success.
type RefusedError struct {
	Status int
	Reason string // The broker's words, if it gave any.
	text   string
}

func (r *RefusedError) Error() string { return r.text }

// Do makes a request, for as long as ctx lets it. The caller closes the body of the answer.
func (c *Client) Do(ctx context.Context, r Request) (io.ReadCloser, error) {
	target := *c.base
	target.Path, target.RawPath = strings.TrimRight(c.base.Path, "/"), strings.TrimRight(c.base.EscapedPath(), "/")
	for _, segment := range r.Path {
		escaped := url.PathEscape(segment)
		if strings.Trim(segment, ".") == "" { // Or ".." would step up.
			escaped = strings.Repeat("%2E", len(segment))
		}
		target.Path, target.RawPath = target.Path+"/"+segment, target.RawPath+"/"+escaped
	}
	target.RawQuery = r.Query.Encode()
	request, err := http.NewRequestWithContext(ctx, r.Method, target.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, r.Header)
	request.Header.Set("Content-Type", "application/json")
	password, _ := c.user.Password()
	request.SetBasicAuth(c.user.Username(), password)
	// A bare transport follows no redirect, which would turn a change into a GET that succeeds.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: c.roots}}
	response, err := transport.RoundTrip(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, fmt.Errorf("%s is not trusted: %w; --cacert names a file of authorities", c, err)
	} else if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", ErrNoAnswer, c, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer func() { _ = response.Body.Close() }()
		return nil, c.refusal(response)
	}
	for _, quoted := range response.Header.Values(gate.WarningHeader) {
		if text, err := strconv.Unquote(quoted); err == nil && r.Warn != nil {
			r.Warn(text)
		}
	}
	return response.Body, nil
}

func (c *Client) refusal(response *http.Response) *RefusedError {
	var body struct{ Reason string }
	_ = json.NewDecoder(io.LimitReader(response.Body, maxRefusalBytes)).Decode(&body) // A proxy's page has no reason.
	r := &RefusedError{Status: response.StatusCode, Reason: body.Reason, text: body.Reason}
	switch {
	case r.Status == http.StatusUnauthorized && (r.Reason == "" || r.Reason == "Not_Authorized"):
		r.text = fmt.Sprintf("%s refused the login of %q; give a user as %s://USER:PASSWORD@%s, or in WEFT_USER and WEFT_PASSWORD",
			c, c.user.Username(), c.base.Scheme, c.base.Host)
	case r.Status == http.StatusUnauthorized:
		r.text = fmt.Sprintf("%s refused %q: %s", c, c.user.Username(), r.Reason)
	case r.Reason == "":
		r.text = fmt.Sprintf("%s answered with status %d", c, r.Status)
	}
	return r
}
