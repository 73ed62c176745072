package pass

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/weftmq/weft/internal/transport"
)

const (
	// MaxHeaderBytes bounds the description of a client, most of which is its certificates.
	MaxHeaderBytes = 64 << 10
	// offerTimeout is how long the leader has to take a client or refuse it.
	offerTimeout = 5 * time.Second
)

// The leader's verdicts.
const (
	taken byte = iota
	notNow
	never
)

// ErrNotLeading is the answer of a node that runs no broker. The client waits for the next leader.
var ErrNotLeading = errors.New("the cell's leader is changing")

// refusal is an answer that waiting would not change.
type refusal struct{ error }

// Admit decides on a client, on the node that may be leading. Unless it fails, serve
// must be called, and it closes the connection. An error is shown to the client.
type Admit func(Client) (serve func(net.Conn), err error)

// offer returns nil if the leader has taken the client.
func offer(ctx context.Context, leader net.Conn, c Client) (err error) {
	header := c.append(nil)
	if len(header) > MaxHeaderBytes {
		return refusal{fmt.Errorf("the client's certificates take more than %d bytes", MaxHeaderBytes)}
	}
	spare := context.AfterFunc(ctx, func() { _ = transport.SocketOf(leader).Close() })
	var answer []byte
	if err = writeSized(leader, header); err == nil {
		answer, err = readSized(leader)
	}
	switch {
	case !spare():
		return ctx.Err()
	case err != nil:
		return err
	case len(answer) == 0 || answer[0] == notNow:
		return ErrNotLeading
	case answer[0] != taken:
		return refusal{errors.New(string(answer[1:]))}
	}
	return nil
}

// Take serves a connection on which another node offers a client, and owns it.
// It returns why the client was not served, if it was not.
func Take(conn net.Conn, admit Admit) error {
	_ = conn.SetDeadline(time.Now().Add(offerTimeout)) // If it fails, so does the read.
	header, err := readSized(conn)
	if err != nil {
		_ = transport.SocketOf(conn).Close()
		return err
	}
	c, err := parseClient(header)
	var serve func(net.Conn)
	if err == nil {
		serve, err = admit(c)
	}
	if err != nil {
		verdict := never
		if errors.Is(err, ErrNotLeading) {
			verdict = notNow
		}
		_ = writeSized(conn, append([]byte{verdict}, err.Error()...)) // The refusal stands, heard or not.
		_ = transport.SocketOf(conn).Close()
		return err
	}
	if writeSized(conn, []byte{taken}) != nil || conn.SetDeadline(time.Time{}) != nil {
		_ = transport.SocketOf(conn).Close()
	}
	serve(c.Over(conn))
	return nil
}

func writeSized(w io.Writer, b []byte) error {
	_, err := w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(b))), b...))
	return err
}

// readSized reads no byte past the end, for the client's follow.
func readSized(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > MaxHeaderBytes {
		return nil, fmt.Errorf("a header of %d bytes, limit %d", size, MaxHeaderBytes)
	}
	b := make([]byte, size)
	_, err := io.ReadFull(r, b)
	return b, err
}
