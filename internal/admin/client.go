package admin

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/network"
)

const (
	requestTimeout = 10 * time.Second
	maxReplyBytes  = 64 << 20

	defaultURL = "http://127.0.0.1:15672"
)

// The help for the flags whose values go to ClientFor.
const (
	URLUsage    = "a broker's HTTP `URL` (default: $WEFT_URL, or " + defaultURL + ")"
	CAFileUsage = "trust the authorities in this PEM `FILE` for HTTPS (default: $WEFT_CACERT, or the system's)"
)

// Client calls a broker's HTTP routes. Its errors never hold the password.
type Client struct {
	base  *url.URL // Without the user.
	user  *url.Userinfo
	roots *x509.CertPool // Nil: the system's.
}

// NewClient returns a client for http://[USER:PASSWORD@]HOST:PORT. The scheme
// may be left out, and the user defaults to guest.
func NewClient(rawURL string) (*Client, error) {
	return newClient(rawURL, auth.GuestName, auth.GuestName)
}

// ClientFor returns the client for a command's flags. The environment gives what
// they leave out: WEFT_URL, WEFT_USER, WEFT_PASSWORD and WEFT_CACERT.
func ClientFor(rawURL, caFile string) (*Client, error) {
	c, err := newClient(cmp.Or(rawURL, os.Getenv("WEFT_URL"), defaultURL),
		cmp.Or(os.Getenv("WEFT_USER"), auth.GuestName), cmp.Or(os.Getenv("WEFT_PASSWORD"), auth.GuestName))
	if err != nil {
		return nil, err
	}
	if caFile != "" && c.base.Scheme != "https" {
		return nil, errors.New("--cacert needs a URL that starts with https://")
	}
	if caFile = cmp.Or(caFile, os.Getenv("WEFT_CACERT")); caFile == "" || c.base.Scheme != "https" {
		return c, nil
	}
	authorities, err := config.ReadText(caFile)
	if err != nil {
		return nil, err
	}
	if c.roots = x509.NewCertPool(); !c.roots.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no certificate in PEM", caFile)
	}
	return c, nil
}

func newClient(rawURL, user, password string) (*Client, error) {
	if !strings.Contains(rawURL, "://") {
		rawURL = "http://" + rawURL
	}
	base, err := url.Parse(rawURL)
	// An @ after the host means that a password's /, ? or # ended the host early.
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") ||
		strings.Contains(base.Path+base.RawQuery+base.Fragment, "@") {
		return nil, errors.New("the URL must be http://[USER:PASSWORD@]HOST:PORT, with special characters percent-encoded")
	}
	if given, ok := base.User.Password(); ok {
		password = given
	}
	c := &Client{base: base, user: url.UserPassword(cmp.Or(base.User.Username(), user), password)}
	base.User = nil
	return c, nil
}

// As returns a client of the same broker for another user.
func (c *Client) As(user, password string) *Client {
	return &Client{base: c.base, user: url.UserPassword(user, password), roots: c.roots}
}

// String returns the broker's URL without the user.
func (c *Client) String() string { return c.base.String() }

// Network returns the brokers and links that the broker knows of.
func (c *Client) Network(ctx context.Context) (network.Status, error) {
	var status network.Status
	body, err := c.get(ctx, networkPath)
	if err != nil {
		return status, err
	}
	if json.Unmarshal(body, &status) != nil || status.Self == "" {
		return status, fmt.Errorf("%s did not answer as a Weft broker does", c.base)
	}
	return status, nil
}

// Metric returns the value of a metric that has no labels.
func (c *Client) Metric(ctx context.Context, name string) (float64, error) {
	body, err := c.get(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(body)) {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, fmt.Errorf("%s has no metric %s", c.base, name)
}

func (c *Client) get(ctx context.Context, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := c.Do(ctx, Request{Method: http.MethodGet, Path: strings.Split(path[1:], "/")})
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	return readReply(body, maxReplyBytes)
}

// readReply refuses a long answer, since its first part could pass for all of it.
func readReply(body io.Reader, limitBytes int) ([]byte, error) {
	reply, err := io.ReadAll(io.LimitReader(body, int64(limitBytes)+1))
	if len(reply) > limitBytes {
		return nil, fmt.Errorf("the broker's answer is larger than the limit of %d bytes", limitBytes)
	}
	return reply, err
}
