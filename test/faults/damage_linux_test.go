//go:build interop

package faults

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// damage is a file that was harmed. It is held open so that no other takes its inode.
type damage struct{ file *os.File }

// gone reports whether the node has removed or replaced the file.
func (d *damage) gone() bool {
	held, _ := d.file.Stat() // It is open.
	current, err := os.Stat(d.file.Name())
	return err != nil || !os.SameFile(held, current)
}

func (d *damage) forget() { _ = d.file.Close() }

// The kinds of file in a data directory.
const (
	newestSegment = "the newest segment"
	anySegment    = "any segment"
	checkpoint    = "checkpoint.db"
	stateFile     = "a state file"
)

var fileKinds = []string{newestSegment, anySegment, checkpoint, stateFile}

// filesOf lists those of a kind that are not empty.
func filesOf(dir, kind string) (paths []string) {
	patterns := map[string][]string{
		newestSegment: {"journal/*.log"}, anySegment: {"journal/*.log", "journal/*.copy"},
		checkpoint: {checkpoint}, stateFile: {"*"},
	}
	for _, pattern := range patterns[kind] {
		matches, _ := filepath.Glob(filepath.Join(dir, pattern)) // The patterns are well formed.
		paths = append(paths, matches...)
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || info.IsDir() || info.Size() == 0 || kind == stateFile && info.Name() == checkpoint
	})
	if kind == newestSegment && len(paths) > 0 {
		return paths[len(paths)-1:] // Their numbers have one width.
	}
	return paths
}

// spot chooses a byte that is likely to matter: not in the unused end of a
// segment or of a page, and often among the last that were written, where
// damage can pass for a torn write.
func spot(random *rand.Rand, content []byte) int {
	const saltAt, saltBytes, recordHeaderBytes, tailBytes = 16, 8, 40, 64 << 10
	from, end := 0, len(content)
	if bytes.HasPrefix(content, []byte("WEFTJRNL")) && end >= saltAt+saltBytes {
		end = min(end, bytes.LastIndex(content, content[saltAt:saltAt+saltBytes])+recordHeaderBytes)
		if random.IntN(2) == 0 {
			from = max(0, end-tailBytes)
		}
	}
	offset := from + random.IntN(end-from)
	for tries := 1000; tries > 0 && content[offset] == 0; tries-- {
		offset = from + random.IntN(end-from)
	}
	return offset
}

// A harm changes a file at an offset.
type harm func(file *os.File, content []byte, offset int, random *rand.Rand) error

func flipBit(file *os.File, content []byte, offset int, random *rand.Rand) error {
	_, err := file.WriteAt([]byte{content[offset] ^ 1<<random.IntN(8)}, int64(offset))
	return err
}

func cutShort(file *os.File, _ []byte, offset int, _ *rand.Rand) error {
	return file.Truncate(int64(offset))
}

// inflict harms one file of a stopped node, and says where. It does nothing if
// there is none of the kind, as in a node that was rejoining.
func (l *lab) inflict(n *node, kind string, h harm, random *rand.Rand) string {
	paths := filesOf(n.DataDir, kind)
	if len(paths) == 0 {
		return ""
	}
	path := paths[random.IntN(len(paths))]
	content, err := os.ReadFile(path)
	l.must(err)
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	l.must(err)
	n.damage = append(n.damage, &damage{file})
	offset := spot(random, content)
	l.must(h(file, content, offset, random))
	return fmt.Sprintf("byte %d of %d in %s", offset, len(content), filepath.Base(path))
}
