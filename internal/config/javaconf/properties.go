package javaconf

import (
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"

	"github.com/weftmq/weft/internal/config"
)

// ReadProperties reads a Java properties file.
func ReadProperties(path string) (map[string]string, error) {
	text, err := config.ReadText(path)
	if err != nil {
		return nil, err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	if !utf8.Valid(text) {
		loader.Encoding = properties.ISO_8859_1
	}
	// The library continues a line only after a backslash and LF.
	parsed, err := loader.LoadBytes([]byte(lineEnds.Replace(string(text)) + "\n"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return parsed.Map(), nil
}

// SplitList cuts text at its commas, and drops empty items and repeats.
func SplitList(text string) []string {
	var items []string
	seen := map[string]bool{"": true}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); !seen[item] {
			items, seen[item] = append(items, item), true
		}
	}
	return items
}

// LocalPath accepts the separators of a file that was written on Windows.
func LocalPath(path string) string { return filepath.FromSlash(strings.ReplaceAll(path, `\`, "/")) }
