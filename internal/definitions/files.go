package definitions

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Read parses each file, and each directory's files in the order of their
// names. Its error is an *Error with the problems of them all.
func Read(paths ...string) ([]*File, error) {
	var files []*File
	var found findings
	for _, path := range paths {
		names, err := filesAt(path)
		if err != nil {
			found.refuse(Place{File: path}, "reading the definitions: %v", err)
		}
		for _, name := range names {
			file, err := readFile(name)
			if refused := (*Error)(nil); errors.As(err, &refused) {
				found.problems = append(found.problems, refused.Problems...)
			} else if err != nil {
				found.refuse(Place{File: name}, "reading the definitions: %v", err)
			}
			files = append(files, file)
		}
	}
	if err := found.err(); err != nil {
		return nil, err
	}
	return files, nil
}

// filesAt leaves out hidden files and directories, such as those of a mounted Kubernetes volume.
func filesAt(path string) (names []string, err error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	for _, e := range entries {
		name := filepath.Join(path, e.Name())
		if info, err := os.Stat(name); !strings.HasPrefix(e.Name(), ".") && (err != nil || !info.IsDir()) {
			names = append(names, name)
		}
	}
	return names, err
}

func readFile(name string) (*File, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	return Parse(name, data)
}
