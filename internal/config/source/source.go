// Package source reads a configuration file of whichever kind it is.
package source

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/activemq"
	"github.com/weftmq/weft/internal/config/artemis"
	"github.com/weftmq/weft/internal/config/rabbitmq"
)

// Options holds what was given beside the file.
type Options struct {
	Variables map[string]string // For ${...} in an activemq.xml or a broker.xml, and $(...) in a rabbitmq.conf.
	DataDir   string            // If set, it outranks the file's.
}

// Read lays the file at path over base. Its name or its content says whether it
// is XML, a rabbitmq.conf or a definitions file, and it is a weft.toml otherwise.
// A directory is RabbitMQ's conf.d.
func Read(path string, base config.Config, opts Options) *config.Report {
	report := read(path, base, opts)
	if opts.DataDir != "" {
		report.Config.DataDir = opts.DataDir
	}
	return report
}

func read(path string, base config.Config, opts Options) (report *config.Report) {
	refuse := func(reason string) *config.Report {
		return &config.Report{Findings: []config.Finding{{File: path, Verdict: config.Refused, Reason: reason}}}
	}
	text, err := config.ReadText(path)
	switch info, _ := os.Stat(path); {
	case info != nil && isDefinitions(path, text): // Even if it is too large for a configuration.
		return withDefinitions(path, base)
	case info != nil && info.IsDir():
		return rabbitmq.Read(path, nil, base, rabbitmq.Options{Variables: opts.Variables})
	case err != nil:
		return refuse("reading the configuration: " + err.Error())
	case strings.EqualFold(filepath.Ext(path), ".xml") || bytes.HasPrefix(bytes.TrimSpace(text), []byte("<")):
		if artemis.Recognises(text) {
			return artemis.Parse(path, text, base, artemis.Options{Variables: opts.Variables, DataDir: opts.DataDir})
		}
		return activemq.Parse(path, text, base, activemq.Options{Variables: opts.Variables, DataDir: opts.DataDir})
	case isRabbitMQ(path, text):
		report = rabbitmq.Read(path, text, base, rabbitmq.Options{Variables: opts.Variables})
	case len(opts.Variables) > 0:
		return refuse("-D is for an XML file or a rabbitmq.conf; a weft.toml has no variables")
	default:
		report = config.Parse(path, text, base)
	}
	if report.Err() != nil {
		if reason := whyForeign(text); reason != "" {
			return refuse(reason)
		}
	}
	return report
}
