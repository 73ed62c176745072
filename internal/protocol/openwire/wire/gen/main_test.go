package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestCommittedCodeMatchesTheDefinitions(t *testing.T) {
	want, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile(filepath.Join("..", outputFile))
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(got, want) {
		t.Errorf("%s is stale: run go generate", outputFile)
	}
}
