// Package artemis translates Artemis's broker.xml, with the files beside it that
// say who may log in, into a config.Config.
//
// A setting keeps the meaning that Artemis gives it. Reading an element or an
// attribute marks it, and whatever is left unmarked becomes a finding, so nothing
// is ignored in silence. Only local files are read. No finding quotes a password.
package artemis

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/javaconf"
	"github.com/weftmq/weft/internal/destination"
)

const (
	defaultDuplicateKeys = 20_000
	// leastMemoryBytes is the lowest global-max-size that Weft takes as its own limit, which counts more than messages.
	leastMemoryBytes = 32 << 20
	leastDiskBytes   = 1 << 20
)

// Options holds what a file's meaning depends on, beyond the files.
type Options struct {
	// Variables stand for Java's system properties, as given with -D.
	Variables map[string]string
	// DataDir, if set, is the data directory whatever the file says.
	DataDir string
}

// translator is the state of one translation.
type translator struct {
	config.Report
	opts          Options
	etc, instance string // The file's directory, and what artemis.instance stands for.
	files         int    // The XML files read so far.
	masked        bool   // Passwords are masked even without ENC(...).
	maskKey       string
	model         destination.Addressing
}

var (
	comments    = regexp.MustCompile(`(?s)<!--.*?-->`)
	rootElement = regexp.MustCompile(`<(?:[\w.-]+:)?([A-Za-z][\w.-]*)`)
)

// Recognises reports whether XML, which need not be well formed, starts like a broker.xml.
func Recognises(text []byte) bool {
	root := rootElement.FindSubmatch(comments.ReplaceAll(text, nil))
	return root != nil && (bytes.EqualFold(root[1], []byte("configuration")) || bytes.EqualFold(root[1], []byte("core")))
}

// Parse lays text, which is the broker.xml at path, over base. The file's
// acceptors and users replace those of base, apart from its HTTP port.
func Parse(path string, text []byte, base config.Config, opts Options) *config.Report {
	t := &translator{opts: opts, etc: filepath.Dir(path), instance: "."}
	t.Report = config.Report{Config: base, Variables: map[string]string{}, Artemis: new(config.ArtemisFacts)}
	if etc, _ := filepath.Abs(t.etc); filepath.Base(etc) == "etc" && etc != "/etc" {
		t.instance = filepath.Dir(etc)
	}
	t.instance = cmp.Or(opts.Variables["artemis.instance"], t.instance)
	if root := t.parse(path, text); root != nil {
		t.translate(root)
	}
	t.Sort()
	return &t.Report
}

func (t *translator) translate(root *node) {
	core := root
	if root.name != "core" {
		cores := root.all("core")
		if len(cores) == 0 || root.name != "configuration" {
			root.refuse("Artemis's file has <core> inside <configuration>, both in lower case")
			return
		}
		for _, extra := range cores[1:] {
			extra.refuse("Artemis reads only the first <core>; merge this one into it, or remove it")
		}
		core = cores[0]
	}
	t.readCodec(core)
	t.Artemis.Name = core.one("name").checked(config.CheckName)
	t.Config.Name = t.Artemis.Name
	t.readStorage(core)
	t.readWildcards(core)
	t.readAddresses(core)
	t.readDiverts(core)
	settings := t.readAddressSettings(core)
	t.Config.Destinations = destination.Rules{Addressing: &t.model, NoDefaultVirtualTopic: true}
	t.readAcceptors(core)
	t.readCluster(core, settings)
	t.readSecurity(core)
	t.refuseOverlay()
	t.sweep(root)
	if err := t.model.Check(); err != nil && t.Err() == nil {
		core.refuse("%v", err)
	}
}

// readStorage puts Weft's data beside Artemis's journal, and so on the same disk.
func (t *translator) readStorage(core *node) {
	c, journal := &t.Config, core.one("journal-directory")
	dir := javaconf.LocalPath(cmp.Or(journal.text(), "data/journal"))
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(t.instance, dir)
	}
	if dir = filepath.Clean(dir) + "-weft"; t.readStandby(core) {
		dir = c.Cell.Unshared(dir)
	}
	c.DataDir = cmp.Or(t.opts.DataDir, dir)
	journal.report(config.Translated, "Weft keeps its own store in %s, and does not read Artemis's: drain that first", c.DataDir)

	if n := core.one("global-max-size"); n.size(-1) > 0 {
		c.Limits.MemoryBytes = max(n.size(-1), leastMemoryBytes)
		n.report(config.Translated, "it is Weft's memory limit, of at least 32 MiB; a backlog goes to disk long before that")
	}
	if free := core.one("min-disk-free").size(-1); free > 0 {
		c.Limits.FreeDiskBytes = max(free, leastDiskBytes)
	}
	cache := core.one("id-cache-size")
	keys := cache.between(0, 10_000_000, defaultDuplicateKeys)
	if keys == 0 {
		cache.report(config.Unsupported, "Weft always detects duplicates, and remembers the last key of each queue")
	}
	c.Limits.DuplicateKeys, c.Limits.DuplicateWindow = int(max(keys, 1)), config.MostDuration // Artemis forgets by count alone.
	c.Limits.MessageBytes = config.MaxMessageBytes                                            // It has no limit.
}

// refuseOverlay looks for the file whose entries Artemis lays over broker.xml.
func (t *translator) refuseOverlay() {
	path := filepath.Join(t.etc, "broker.properties")
	if entries, err := javaconf.ReadProperties(path); len(entries) > 0 || err != nil && !os.IsNotExist(err) {
		t.add(path, 0, "", config.Refused, "Artemis lays this file over broker.xml, and Weft does not; move its settings into broker.xml, and remove it")
	}
}

func (t *translator) add(file string, line int, setting string, verdict config.Verdict, reason string) {
	t.Findings = append(t.Findings, config.Finding{File: file, Line: line, Setting: setting, Verdict: verdict, Reason: reason})
}
