// Package source reads a configuration file of whichever kind it is.
package source

import (
	"bytes"
	"path/filepath"
	"strings"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/activemq"
)

// Options holds what was given beside the file.
type Options struct {
	Variables map[string]string // For ${...} in an activemq.xml.
	DataDir   string            // If set, it outranks the file's.
}

// Read lays the file at path over base. The file is an activemq.xml if its name
// or its first character says that it is XML, and a weft.toml otherwise.
func Read(path string, base config.Config, opts Options) *config.Report {
	refuse := func(reason string) *config.Report {
		return &config.Report{Findings: []config.Finding{{File: path, Verdict: config.Refused, Reason: reason}}}
	}
	text, err := config.ReadText(path)
	switch {
	case err != nil:
		return refuse("reading the configuration: " + err.Error())
	case strings.EqualFold(filepath.Ext(path), ".xml") || bytes.HasPrefix(bytes.TrimSpace(text), []byte("<")):
		return activemq.Parse(path, text, base, activemq.Options{Variables: opts.Variables, DataDir: opts.DataDir})
	case len(opts.Variables) > 0:
		return refuse("-D is for an activemq.xml; a weft.toml has no variables")
	}
	report := config.Parse(path, text, base)
	if opts.DataDir != "" {
		report.Config.DataDir = opts.DataDir
	}
	return report
}
