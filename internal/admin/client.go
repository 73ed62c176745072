package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/network"
)

const (
	requestTimeout = 10 * time.Second
	maxReplyBytes  = 64 << 20
)

// Client reads a broker's HTTP routes. Its errors never hold the password.
type Client struct {
	base *url.URL // Without the user.
	user *url.Userinfo
}

// NewClient returns a client for http://[USER:PASSWORD@]HOST:PORT. The scheme
// may be left out, and the user defaults to guest.
func NewClient(rawURL string) (*Client, error) {
	if !strings.Contains(rawURL, "://") {
		rawURL = "http://" + rawURL
	}
	base, err := url.Parse(rawURL)
	// An @ after the host means that a password's /, ? or # ended the host early.
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") ||
		strings.Contains(base.Path+base.RawQuery+base.Fragment, "@") {
		return nil, errors.New("the URL must be http://[USER:PASSWORD@]HOST:PORT, with special characters percent-encoded")
	}
	c := &Client{base: base, user: base.User}
	if c.user == nil {
		c.user = url.UserPassword(auth.GuestName, auth.GuestName)
	}
	base.User = nil
	return c, nil
}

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
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base.JoinPath(path).String(), nil)
	if err != nil {
		return nil, err
	}
	password, _ := c.user.Password()
	request.SetBasicAuth(c.user.Username(), password)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from a broker's HTTP port: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusOK:
		return io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	case http.StatusUnauthorized:
		return nil, fmt.Errorf("%s refused the login of %q; give a user as http://USER:PASSWORD@%s", c.base, c.user.Username(), c.base.Host)
	default:
		return nil, fmt.Errorf("%s answered with status %d", request.URL, response.StatusCode)
	}
}
