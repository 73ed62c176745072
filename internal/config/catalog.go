package config

import (
	"path/filepath"
	"slices"

	"github.com/weftmq/weft/internal/auth"
)

// Catalog holds the settings that bear on what operators define at run time.
type Catalog struct {
	// Definitions lists RabbitMQ definitions files, or directories of them, to import at each start.
	Definitions []string
	// SkipUnchanged leaves out the import if the files are those of the last one.
	SkipUnchanged    bool
	ClusterName      string
	DefaultQueueType string
	// LoopbackUsers names the stored users who may log in only from this machine. Nil means guest.
	LoopbackUsers []string
}

// Loopback returns LoopbackUsers, or its default.
func (c Catalog) Loopback() []string {
	if c.LoopbackUsers == nil {
		return []string{auth.GuestName}
	}
	return c.LoopbackUsers
}

// QueueTypes holds the values of a default queue type.
var QueueTypes = []string{"classic", "quorum"}

func readCatalog(t *table, c *Config) {
	for _, path := range t.texts("definitions", nil) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(t.doc.path), path)
		}
		c.Catalog.Definitions = append(c.Catalog.Definitions, path)
	}
	c.Catalog.SkipUnchanged = t.flag("skip_unchanged_definitions", false)
	c.Catalog.ClusterName = t.text("cluster_name", CheckName)
	c.Catalog.DefaultQueueType = t.choice("default_queue_type", QueueTypes...)
	if t.has("loopback_users") {
		c.Catalog.LoopbackUsers = append([]string{}, t.texts("loopback_users", CheckName)...)
	}
}

// leftToDefinitions reports whether a list is written empty, for the definitions
// to fill. Without definitions that is a problem.
func (t *table) leftToDefinitions(key string, c *Config) bool {
	if items, ok := t.values[key].([]any); ok && len(items) == 0 && len(c.Catalog.Definitions) > 0 {
		return true
	}
	t.refuseEmpty(key)
	return false
}

func (w *writer) catalog(c Config) {
	paths := slices.Clone(c.Catalog.Definitions)
	for i := range paths {
		paths[i] = absolute(paths[i])
	}
	w.list("definitions", paths)
	w.flag("skip_unchanged_definitions", c.Catalog.SkipUnchanged, false)
	w.text("cluster_name", c.Catalog.ClusterName)
	w.text("default_queue_type", c.Catalog.DefaultQueueType)
	if c.Catalog.LoopbackUsers != nil {
		w.value("loopback_users", c.Catalog.LoopbackUsers)
	}
	if len(paths) > 0 && len(c.VHosts) == 0 {
		w.value("vhosts", []string{})
	}
	if len(paths) > 0 && len(c.Users) == 0 {
		w.value("user", []string{})
	}
}

// Format is a kind of file that a summary describes in its own terms.
type Format string

// The formats of RabbitMQ.
const (
	RabbitMQ    Format = "rabbitmq.conf"
	Definitions Format = "definitions"
)
