package store

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
	"time"
)

// A copy is a tar stream of these members, in this order. It holds what the
// store means, not its files, so nothing dead travels and the receiver's bbolt
// never reads a page that a stranger made. docs/backup.md has the details.
//
//	manifest.json
//	checkpoint     every row of the checkpoint
//	bodies/N       the live bodies of segment N, for each that has some
//	sha256         of all the stream before its content; or else
//	failure        why the sender gave up
const (
	copyVersion = 1

	manifestMember = "manifest.json"
	rowsMember     = "checkpoint"
	bodiesPrefix   = "bodies/"
	sumMember      = "sha256"
	failureMember  = "failure"

	maxManifestBytes = 1 << 20
	maxFailureBytes  = 4 << 10
	// maxFileBytes is above any segment: a full copy file plus the largest batch.
	maxFileBytes = 3 << 30

	tarBlockBytes   = 512
	sumBytes        = 2*sha256.Size + 1
	copyBufferBytes = 256 << 10
)

// ErrBadCopy reports a stream that is not a whole and sound copy of a store.
var ErrBadCopy = errors.New("not a sound copy of a store")

func badCopy(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrBadCopy, fmt.Sprintf(format, args...))
}

// CopyInfo describes a copy, as of its checkpoint.
type CopyInfo struct {
	Index    uint64    `json:"index"` // Of the last record that it reflects.
	Term     uint64    `json:"term"`
	Note     []byte    `json:"note,omitempty"` // A cell's membership.
	Entries  int64     `json:"entries"`        // In all lists.
	Bytes    int64     `json:"bytes"`          // An estimate of its size.
	Taken    time.Time `json:"taken"`
	Identity [16]byte  `json:"-"`
}

type manifest struct {
	Version     int    `json:"weft_copy"`
	IdentityHex string `json:"identity"`
	CopyInfo
}

func bodiesMember(id segmentID) string { return fmt.Sprintf("%s%010d", bodiesPrefix, id) }

// streamEnd returns what follows the header of sumMember: the sum, its padding
// and the two empty blocks that end a tar.
func streamEnd(sum hash.Hash) []byte {
	end := make([]byte, 3*tarBlockBytes)
	end[hex.Encode(end, sum.Sum(nil))] = '\n'
	return end
}

// copyReader reads the members of a copy, and not a byte beyond its end.
type copyReader struct {
	source  *summingReader
	archive *tar.Reader
	header  *tar.Header // Of the present member.
}

type summingReader struct {
	r   io.Reader
	sum hash.Hash
	err error // The first failure that is not the stream's end.
}

func (s *summingReader) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	s.sum.Write(p[:n])
	if err != nil && err != io.EOF && s.err == nil {
		s.err = err
	}
	return n, err
}

// openCopy reads the manifest, and leaves the reader at the rows.
func openCopy(r io.Reader) (*copyReader, CopyInfo, error) {
	c := &copyReader{source: &summingReader{r: r, sum: sha256.New()}}
	c.archive = tar.NewReader(c.source)
	if err := c.expect(manifestMember, maxManifestBytes); err != nil {
		return nil, CopyInfo{}, err
	}
	text, err := io.ReadAll(c)
	if err != nil {
		return nil, CopyInfo{}, err
	}
	var m manifest
	err = json.Unmarshal(text, &m)
	if m.Version > copyVersion {
		return nil, CopyInfo{}, fmt.Errorf("%w: a copy of version %d, and this build reads %d", ErrFormat, m.Version, copyVersion)
	}
	identity, hexErr := hex.DecodeString(m.IdentityHex)
	if err != nil || hexErr != nil || m.Version != copyVersion || len(identity) != len(m.Identity) {
		return nil, CopyInfo{}, badCopy("its manifest is malformed")
	}
	m.Identity = [16]byte(identity)
	return c, m.CopyInfo, c.expect(rowsMember, 1<<62)
}

// Read reads the present member.
func (c *copyReader) Read(p []byte) (int, error) {
	n, err := c.archive.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = c.explain(err)
	}
	return n, err
}

// explain tells a failure of the transport from a fault of the stream.
func (c *copyReader) explain(err error) error {
	switch {
	case c.source.err != nil:
		return c.source.err
	case c.header == nil:
		return badCopy("it does not start as one does; if it is compressed, decompress it first")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return badCopy("it is cut short")
	}
	return badCopy("after %q: %v", c.header.Name, err)
}

func (c *copyReader) next() error {
	header, err := c.archive.Next()
	if err != nil {
		return c.explain(err)
	}
	c.header = header
	if header.Typeflag != tar.TypeReg || len(header.PAXRecords) > 0 {
		return badCopy("%.100q is not a plain file", header.Name)
	}
	if header.Name == failureMember {
		reason, _ := io.ReadAll(io.LimitReader(c, maxFailureBytes)) // A part of it is better than none.
		return badCopy("its sender gave up: %q", reason)
	}
	return nil
}

func (c *copyReader) expect(name string, maxBytes int64) error {
	if err := c.next(); err != nil {
		return err
	}
	return c.is(name, maxBytes)
}

func (c *copyReader) is(name string, maxBytes int64) error {
	switch {
	case c.header.Name != name:
		return badCopy("it has %.100q where %s should be", c.header.Name, name)
	case c.header.Size > maxBytes:
		return badCopy("%s has %d bytes, limit %d", name, c.header.Size, maxBytes)
	}
	return nil
}

// finish checks the sum, which must be the present member.
func (c *copyReader) finish() error {
	if err := c.is(sumMember, sumBytes); err != nil {
		return err
	}
	want := streamEnd(c.source.sum)
	got := make([]byte, len(want))
	if _, err := io.ReadFull(c.source, got); err != nil {
		return c.explain(err)
	}
	if !bytes.Equal(got, want) {
		return badCopy("its SHA-256 does not match")
	}
	return nil
}

// expectEOF is for a copy that should be all there is, as in a file.
func expectEOF(r io.Reader) error {
	switch _, err := io.ReadFull(r, make([]byte, 1)); {
	case err == nil:
		return badCopy("more follows its end")
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}

// CheckCopy reads r to its end, and reports whether it is a copy just as its
// sender wrote it. A sender finishes a copy only if all that it read was sound.
func CheckCopy(r io.Reader) (CopyInfo, error) {
	c, info, err := openCopy(r)
	for err == nil {
		if err = c.next(); err == nil && !strings.HasPrefix(c.header.Name, bodiesPrefix) {
			if err = c.finish(); err == nil {
				return info, expectEOF(r)
			}
		}
	}
	return CopyInfo{}, err
}
