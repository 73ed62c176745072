package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"unicode"

	"github.com/weftmq/weft/internal/network/routing"
)

var errPeerClosed = errors.New("the peer closed the connection")

// plain rewords an error from the network so that one cause always reads the
// same. Reasons are flooded when they change, and most errors quote something
// that differs at each attempt, such as a local port or the time.
func plain(err error) error {
	var (
		name        *net.DNSError
		certificate x509.CertificateInvalidError
		record      tls.RecordHeaderError
		operation   *net.OpError
		number      syscall.Errno
	)
	switch {
	case errors.As(err, &name) && name.IsNotFound:
		return fmt.Errorf("the name %s does not resolve", name.Name)
	case name != nil:
		return fmt.Errorf("the name %s cannot be looked up: DNS is failing", name.Name)
	case errors.As(err, &certificate) && certificate.Reason == x509.Expired:
		return errors.New("the peer's TLS certificate has expired or is not yet valid")
	case errors.As(err, &record):
		return errors.New("the peer does not speak TLS on this port")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.ErrClosedPipe),
		errors.Is(err, net.ErrClosed), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return errPeerClosed
	case errors.As(err, &number):
		return number
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("timed out")
	case errors.As(err, &operation):
		return operation.Err
	}
	return err
}

// printable makes a peer's text safe to log and to show in a terminal. The
// result is short, and never empty.
func printable(text string) string {
	text = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
	if len(text) > routing.MaxReasonBytes {
		text = strings.ToValidUTF8(text[:routing.MaxReasonBytes], "")
	}
	if text == "" {
		return "no reason given"
	}
	return text
}
