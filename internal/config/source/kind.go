package source

import (
	"bytes"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/weftmq/weft/internal/config"
)

var (
	// tomlMark finds a table's header, or a value in double quotes or brackets.
	tomlMark = regexp.MustCompile(`(?m)^\s*\[|^[^#\n]*=\s*["\[]`)
	// rabbitMQMark finds the commonest keys of a rabbitmq.conf.
	rabbitMQMark = regexp.MustCompile(`(?m)^\s*(listeners\.|management\.|ssl_options\.|default_(user|pass|vhost)\b|load_definitions\b)`)
)

func hasExtension(path, extension string) bool {
	return strings.EqualFold(filepath.Ext(path), extension)
}

func isDefinitions(path string, text []byte) bool {
	return hasExtension(path, ".json") || !hasExtension(path, ".toml") && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
}

// isRabbitMQ leaves a valid weft.toml one, whatever its name.
func isRabbitMQ(path string, text []byte) bool {
	named := strings.HasPrefix(strings.ToLower(filepath.Base(path)), "rabbitmq")
	if hasExtension(path, ".toml") || !named && !rabbitMQMark.Match(text) && (!hasExtension(path, ".conf") || tomlMark.Match(text)) {
		return false
	}
	asTOML := config.Parse(path, text, config.Default())
	return asTOML.Err() != nil || named && !tomlMark.Match(text)
}

// withDefinitions returns base with a definitions file to import. Whoever runs or checks it reads the file.
func withDefinitions(path string, base config.Config) *config.Report {
	base.Catalog.Definitions = []string{path}
	return &config.Report{Config: base, Format: config.Definitions}
}
