package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// Each complaintPeriod, one cause is logged once for each address, and for at most maxComplaints of them.
	complaintPeriod = time.Minute
	maxComplaints   = 8

	sameList = "give every node the same list of nodes, and each its own name"
)

var (
	// ErrWrongSecret is the cause of an error about a proof that failed.
	ErrWrongSecret = errors.New("the nodes do not share a secret; give every node the same, for instance in WEFT_CELL_SECRET")
	// ErrWrongNode is the cause of an error about a node that knows the secret, but has another name than the one dialled.
	ErrWrongNode = errors.New("the wrong node was dialled")

	errSlowed        = errors.New("so many wrong secrets have come from the dialler's machine that this one was not tried")
	errForeignClient = errors.New("it is not a node of a cell; clients and links use a listener's port, not this one")
	errForeignServer = errors.New("what answers is not a node of a cell; a node's address is a port of its own, not a listener's")
	errNoTLS         = errors.New("the connection was closed before TLS began: the node is stopping, or this is not its port for the cell")
	errTLS           = errors.New("TLS failed; give every node a certificate from an authority that all trust, or give none any")
	errMalformed     = errors.New("the handshake is malformed")
	errCrowded       = errors.New("there is no room for another connection")
	errStalePass     = errors.New("the node restarted during the handshake")

	// causes are what an operator must put right. The rest, such as a node that is down, is the caller's to report.
	causes = []error{ErrWrongSecret, ErrWrongNode, errSlowed, errForeignClient, errForeignServer, errNoTLS, errTLS, errMalformed, errCrowded}
)

func causeOf(err error) error {
	if i := slices.IndexFunc(causes, func(cause error) bool { return errors.Is(err, cause) }); i >= 0 {
		return causes[i]
	}
	return nil
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// explain gives a failed handshake its cause. Foreign is that of a peer that does not speak TLS.
func explain(err, foreign error) error {
	var (
		record tls.RecordHeaderError
		number syscall.Errno
	)
	switch {
	case errors.As(err, &record):
		return foreign
	case causeOf(err) != nil, hungUp(err), errors.As(err, &number), errors.Is(err, errStalePass), errors.Is(err, net.ErrClosed), errors.Is(err, io.ErrClosedPipe),
		errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return err
	}
	return fmt.Errorf("%w: %.300q", errTLS, err.Error()) // It may quote a stranger's certificate.
}

// complaints logs failed handshakes without a flood.
type complaints struct {
	logger *slog.Logger

	mu    sync.Mutex
	since time.Time
	said  map[complaint][]string // The addresses, in this period.
}

type complaint struct {
	message string
	cause   error
}

func (c *complaints) note(message, address string, err error, more ...slog.Attr) {
	if cause := causeOf(err); cause != nil && c.isNews(complaint{message, cause}, address) {
		c.logger.LogAttrs(context.Background(), slog.LevelWarn, message, append(more, slog.String("address", address), slog.String("reason", err.Error()))...)
	}
}

func (c *complaints) isNews(key complaint, address string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.since) >= complaintPeriod {
		c.since, c.said = time.Now(), map[complaint][]string{}
	}
	if len(c.said[key]) >= maxComplaints || slices.Contains(c.said[key], address) {
		return false
	}
	c.said[key] = append(c.said[key], address)
	return true
}
