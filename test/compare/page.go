package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A section's tables stand between two comments, and the page's other text is left alone.
const (
	sectionBegins = "<!-- test/compare writes %s -->\n"
	sectionEnds   = "<!-- end -->\n"
)

func cutSection(page, name string) (before, tables, after string, _ error) {
	begins := fmt.Sprintf(sectionBegins, name)
	before, rest, begun := strings.Cut(page, begins)
	tables, after, ended := strings.Cut(rest, sectionEnds)
	if !begun || !ended || strings.Contains(tables, "<!--") {
		return "", "", "", fmt.Errorf("the page needs the lines %q and then %q", strings.TrimSpace(begins), strings.TrimSpace(sectionEnds))
	}
	return before + begins, tables, sectionEnds + after, nil
}

// readPage takes the line ends that git gives a checkout on any system.
func readPage(file string) (string, error) {
	page, err := os.ReadFile(file)
	return strings.ReplaceAll(string(page), "\r\n", "\n"), err
}

// checkPage finds out beforehand what would waste a long run.
func checkPage(file string, chosen []section) error {
	page, err := readPage(file)
	for i := 0; i < len(chosen) && err == nil; i++ {
		if !chosen[i].whole() {
			return fmt.Errorf("-write takes whole sections: name %s, and not some of its rows", chosen[i].name)
		}
		_, _, _, err = cutSection(page, chosen[i].name)
	}
	return err
}

func writeSection(file, name, tables string) error {
	page, err := readPage(file)
	if err != nil {
		return err
	}
	before, _, after, err := cutSection(page, name)
	if err != nil {
		return err
	}
	page = before + "\n" + tables + "\n" + after
	if err := os.WriteFile(file, []byte(page), 0o600); err != nil {
		return err
	}
	return os.WriteFile(chartFile(file), []byte(chart(bars(page))), 0o600)
}

func chartFile(page string) string { return strings.TrimSuffix(page, filepath.Ext(page)) + ".svg" }
