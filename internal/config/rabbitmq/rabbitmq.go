// Package rabbitmq translates a rabbitmq.conf into a Config.
//
// The file keeps RabbitMQ's meaning and defaults, so its listeners are open on
// every interface unless it says otherwise. Each key that Weft does not apply is
// named with its line, and is refused if it concerns security or durability.
package rabbitmq

import (
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/config"
)

// Options holds what was given beside the file.
type Options struct {
	Variables map[string]string // For $(NAME). They outrank the environment.
}

type reader struct {
	config.Report
	options     Options
	whole       *setting // Stands for the file where no line is at fault.
	memoryBytes int64

	settings []*setting
	byKey    map[string]*setting // The last of each key.
	files    map[string]bool
	expanded int // Bytes that variables have added.

	tlsByPrefix map[string]*config.TLS
}

// Read lays the rabbitmq.conf at path over base. As RabbitMQ does, it then reads
// the *.conf files in a conf.d beside a file of that name. Path may also be such a directory.
func Read(path string, text []byte, base config.Config, options Options) *config.Report {
	r := &reader{
		Report:  config.Report{Config: base, Format: config.RabbitMQ, Variables: map[string]string{}},
		options: options, whole: &setting{file: path}, byKey: map[string]*setting{}, files: map[string]bool{}, tlsByPrefix: map[string]*config.TLS{},
	}
	var advanced string
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if r.readDirectory(path); len(r.files) == 0 {
			r.refuse(r.whole, "the directory holds no *.conf file")
		}
	} else {
		whole, _ := filepath.Abs(path)
		r.files[whole] = true
		if r.parse(path, text); filepath.Base(path) == "rabbitmq.conf" {
			r.readDirectory(filepath.Join(filepath.Dir(path), "conf.d"))
			advanced = filepath.Join(filepath.Dir(path), "advanced.config")
		}
	}
	r.Blank = len(r.settings) == 0
	r.readListeners()
	r.readMQTT()
	r.readDefinitions()
	r.readUsers()
	r.readLimits()
	r.readLog()
	if advanced != "" {
		r.readAdvanced(advanced)
	}
	r.Config.Catalog.ClusterName = r.text(r.take("cluster_name"), "", config.CheckName)
	if s := r.take("default_queue_type"); s != nil {
		s.value = strings.TrimSuffix(strings.TrimPrefix(s.value, "rabbit_"), "_queue") // The name of its Erlang module does too.
		r.Config.Catalog.DefaultQueueType = r.choice(s, "", config.QueueTypes...)
	}
	r.readCluster()
	r.readCopies()
	r.sweep()
	r.Sort()
	return &r.Report
}

func (r *reader) readDirectory(dir string) {
	entries, err := os.ReadDir(dir)
	if err != nil && !os.IsNotExist(err) {
		r.refuse(r.whole, "%v", err)
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".conf") && !strings.HasPrefix(name, ".") {
			r.readFile(r.whole, filepath.Join(dir, name))
		}
	}
}

var erlangFiller = regexp.MustCompile(`%.*|\s+`)

// readAdvanced does not pass over a file that RabbitMQ would read, and that may hold any setting.
func (r *reader) readAdvanced(path string) {
	text, _ := config.ReadText(path) // Usually there is none.
	switch terms := erlangFiller.ReplaceAllString(string(text), ""); terms {
	case "", "[].", "[{rabbit,[]}].":
	case "[{rabbit,[{consumer_timeout,undefined}]}].": // RabbitMQ's only way to turn the timeout off.
		r.Config.Limits.ConsumerTimeout = 0
	default:
		r.refuse(&setting{file: path}, "Weft does not read Erlang terms, and this file may concern security; move its settings to rabbitmq.conf, or move it away")
	}
}

func (r *reader) readDefinitions() {
	backend := r.take("definitions.import_backend")
	if backend != nil && !strings.Contains(backend.value, "local") {
		r.refuse(backend, "Weft reads definitions only from files; download them, and set definitions.local.path")
	} else if backend != nil && r.byKey["definitions.local.path"] == nil {
		r.refuse(backend, "needs definitions.local.path")
	}
	c := &r.Config.Catalog
	for _, key := range []string{"load_definitions", "definitions.local.path", "management.load_definitions"} {
		if s := r.take(key); s != nil && s.value != "none" {
			if path := s.resolve(s.value); !slices.Contains(c.Definitions, path) {
				c.Definitions = append(c.Definitions, path)
			}
		}
	}
	c.SkipUnchanged = r.flag(r.take("definitions.skip_if_unchanged"), false)
}

var levels = map[string]slog.Level{
	"debug": slog.LevelDebug, "info": slog.LevelInfo, "notice": slog.LevelInfo, "warning": slog.LevelWarn,
	"error": slog.LevelError, "critical": slog.LevelError, "alert": slog.LevelError, "emergency": slog.LevelError, "none": slog.LevelError,
}

func (r *reader) readLog() {
	level := r.choice(r.take("log.console.level", "log.file.level", "log.default.level"), "info", slices.Sorted(maps.Keys(levels))...)
	format := r.choice(r.take("log.console.formatter", "log.file.formatter"), "plaintext", "plaintext", "json")
	r.Config.Log = config.Log{Level: levels[level], JSON: format == "json"}
}
