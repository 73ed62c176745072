package peer

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/pake"
)

const (
	exporterLabel = "EXPORTER-weft-cell-proof-1"
	maxStepBytes  = 1024
)

// stage says what a step is.
type stage byte

const (
	hello stage = iota + 1
	challenge
	response
	accepted
	misdirected // The secret is right, but the acceptor is another node.
	refused     // The secret is wrong.
	slowed      // The proof was not looked at.
)

// step is one message of the handshake. Each stage fills in the fields that it needs.
type step struct {
	stage     stage
	kind      byte
	from, to  string
	share     []byte
	proof     []byte // Of the secret.
	signature []byte // With a pass.
	pass      []byte
}

// writeStep sends a step after its length, in two bytes.
func writeStep(w io.Writer, s step) error {
	frame := binenc.AppendString(binenc.AppendString([]byte{0, 0, byte(s.stage), s.kind}, s.from), s.to)
	for _, field := range [][]byte{s.share, s.proof, s.signature, s.pass} {
		frame = binenc.AppendString(frame, field)
	}
	binary.BigEndian.PutUint16(frame, uint16(len(frame)-2))
	_, err := w.Write(frame)
	return err
}

// readStep reads a step of one of the expected stages, and not a byte beyond it.
func readStep(r io.Reader, expected ...stage) (step, error) {
	var length [2]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return step{}, err
	}
	size := binary.BigEndian.Uint16(length[:])
	if size > maxStepBytes {
		return step{}, fmt.Errorf("%w: a step has %d bytes, and the limit is %d", errMalformed, size, maxStepBytes)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return step{}, err
	}
	in := binenc.NewReader(body)
	s := step{
		stage: stage(in.Byte()), kind: in.Byte(), from: in.Text(), to: in.Text(),
		share: in.Bytes(), proof: in.Bytes(), signature: in.Bytes(), pass: in.Bytes(),
	}
	if in.End() != nil || !slices.Contains(expected, s.stage) || max(len(s.from), len(s.to)) > maxNameBytes {
		return step{}, errMalformed
	}
	return s, nil
}

// subject is what a hello claims, and the proofs cover.
func (s step) subject() []byte {
	return binenc.AppendString(binenc.AppendString([]byte{s.kind}, s.from), s.to)
}

// signatures returns what each end shows if it holds the pass. They hold for
// this hello in this TLS session only, and one cannot stand for the other.
func (s step) signatures(pass, session []byte) (diallers, acceptors []byte) {
	text := append(s.subject(), session...)
	return pake.Sign(pass, append([]byte("dialler"), text...)), pake.Sign(pass, append([]byte("acceptor"), text...))
}
