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

// foreignFiles tells the files of brokers whose clients Weft serves, but whose settings it does not read.
var foreignFiles = []struct {
	mark         *regexp.Regexp
	broker, page string
}{
	{regexp.MustCompile(`(?m)^(listener|allow_anonymous|persistence|persistence_location|password_file|log_dest|include_dir)[ \t]+[^=\s]`), "Mosquitto", "mqtt.md"},
	{regexp.MustCompile(`(?m)^(broker\.id|log\.dirs|process\.roles|zookeeper\.connect)[ \t]*=`), "Kafka", "kafka.md"},
	{regexp.MustCompile(`(?m)^(brokerClusterName|brokerRole|flushDiskType|namesrvAddr)[ \t]*=`), "RocketMQ", "rocketmq.md"},
}

// whyForeign explains a refused file that is one of foreignFiles, and otherwise returns "".
func whyForeign(text []byte) string {
	if tomlMark.Match(text) || rabbitMQMark.Match(text) { // One stray line is best named by its number.
		return ""
	}
	for _, file := range foreignFiles {
		if file.mark.Match(text) {
			return "this looks like " + file.broker + "'s configuration, which Weft does not read; docs/" + file.page + " says what to write in a weft.toml"
		}
	}
	return ""
}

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
