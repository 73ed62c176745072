// Package activemq translates ActiveMQ Classic's activemq.xml, with the files
// that it points to, into a config.Config.
//
// A setting keeps the meaning that ActiveMQ gives it. Reading an attribute or
// an element marks it, and whatever is left unmarked becomes a finding, so
// nothing is ignored in silence. Only local files are read: no schema, URL or
// class is ever loaded. No finding quotes a password.
package activemq

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/config"
)

// maxFiles bounds the XML files of one configuration.
const maxFiles = 64

// Options holds what a file's meaning depends on, beyond the files.
type Options struct {
	// Variables stand for Java's system properties, as given with -D.
	Variables map[string]string
	// DataDir, if set, is the data directory whatever the file says, and the default of activemq.data.
	DataDir string
	// LookupEnv reads the environment. Nil means os.LookupEnv.
	LookupEnv func(string) (string, bool)
}

// translator is the state of one translation.
type translator struct {
	config.Report
	opts      Options
	variables variables
	files     []string   // The XML files read so far.
	beans     []*element // What stands at the top of those files.
	ssl       sslContext
}

// Parse lays text, which is the activemq.xml at path, over base. The file's
// listeners and users replace those of base, apart from its HTTP port.
func Parse(path string, text []byte, base config.Config, opts Options) *config.Report {
	t := &translator{Report: config.Report{Config: base, Variables: map[string]string{}}, opts: opts}
	t.variables = newVariables(path, opts)
	if t.readBeans(path, text) {
		t.translate(path)
	}
	t.Sort()
	return &t.Report
}

// readBeans gathers the beans of a file and of those that it imports, and
// reports whether all could be read.
func (t *translator) readBeans(path string, text []byte) bool {
	t.files = append(t.files, path)
	root := t.parseXML(path, text)
	switch {
	case root == nil:
		return false
	case root.name == "broker":
		t.beans = append(t.beans, root)
		return true
	case root.name == "beans":
		return t.gather(root)
	}
	root.refuse("this is not ActiveMQ Classic's configuration, which starts with <beans> or <broker>")
	return false
}

func (t *translator) gather(beans *element) bool {
	if a := beans.attribute("profile"); a != nil {
		a.refuse("Spring profiles are not supported; keep the beans that apply, and remove the others")
		return false
	}
	for _, a := range beans.attributes {
		if !a.read {
			a.report(config.Meaningless, "it tells Spring how to build beans")
		}
	}
	ok := true
	for _, e := range beans.children {
		switch e.name {
		case "beans":
			ok = t.gather(e) && ok
		case "import":
			ok = t.readImport(e) && ok
		case "description":
		default:
			t.beans = append(t.beans, e)
		}
	}
	return ok
}

var consoleFile = regexp.MustCompile(`(^|[/\\:])jetty[\w-]*\.xml$`)

// readImport runs before any properties file is read, as in Spring.
func (t *translator) readImport(e *element) bool {
	a := e.require("resource")
	if a == nil {
		return false
	}
	if consoleFile.MatchString(strings.TrimSpace(a.raw)) {
		t.add(e.file, a.line, fmt.Sprintf("import resource=%q", a.raw), config.Meaningless, "it sets up ActiveMQ's web console, and is not read")
		return true
	}
	path, ok := a.resource(filepath.Dir(e.file))
	if !ok {
		return false
	}
	paths := []string{path}
	if strings.Contains(path, "*") {
		paths, _ = filepath.Glob(path)
	}
	for _, path := range paths {
		text, err := config.ReadText(path)
		switch {
		case err != nil:
			a.refuse("%v", err)
		case slices.ContainsFunc(t.files, func(seen string) bool { return sameFile(seen, path) }):
			continue // Spring would only define the same beans again.
		case len(t.files) == maxFiles:
			a.refuse("more than %d files are imported", maxFiles)
		case t.readBeans(path, text):
			continue
		}
		return false
	}
	return true
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

func (t *translator) translate(path string) {
	var brokers []*element
	for _, e := range t.beans {
		switch {
		case e.name == "broker":
			brokers = append(brokers, e)
		case isPlaceholder(e):
			t.readPlaceholder(e)
		case e.name == "include":
			e.refuse("XInclude is not supported; use <import resource=\"...\"/>")
		case e.name == "camelContext":
			e.report(config.Unsupported, "Weft runs no Camel routes; run them in a program of their own")
		default:
			e.report(config.Meaningless, "Weft runs no Java beans")
		}
	}
	if len(brokers) == 0 {
		t.add(path, 0, "", config.Refused, "there is no <broker> element")
		return
	}
	for _, extra := range brokers[1:] {
		extra.refuse("a second broker; give each its own file and its own weft serve")
	}
	t.readBroker(brokers[0])
	t.sweep(brokers[0])
}

func (t *translator) readBroker(broker *element) {
	c := &t.Config
	c.Name = "localhost"
	if a := broker.attribute("brokerName"); a != nil {
		c.Name = a.checked(config.CheckName)
	}
	if broker.attribute("useLocalHostBrokerName").flag(false) {
		c.Name, _ = os.Hostname()
	}
	t.readStorage(broker)
	t.readUsage(broker)
	t.ssl = t.readSSLContext(broker)
	t.readListeners(broker)
	t.readLinks(broker)
	t.readDestinations(broker)
	t.readPlugins(broker)
	if c.Name == "localhost" && len(c.Links) > 0 {
		broker.report(config.Risky, "brokerName is localhost, and each broker of a network needs a name of its own")
	}
}

// readStorage puts Weft's data beside ActiveMQ's, and so on the same disk.
func (t *translator) readStorage(broker *element) {
	data := cmp.Or(broker.attribute("dataDirectory").text(), broker.attribute("dataDirectoryFile").text(), t.variables.system["activemq.data"])
	t.Config.DataDir = filepath.Join(localPath(data), strings.NewReplacer("/", "_", `\`, "_").Replace(t.Config.Name), "weft")
	shared := t.readStandby(broker)
	var stores []*element
	for _, adapter := range broker.all("persistenceAdapter") {
		stores = append(stores, adapter.all("kahaDB", "mKahaDB", "levelDB", "amqPersistenceAdapter", "kahaPersistenceAdapter")...)
	}
	for _, store := range stores {
		if dir := store.attribute("directory").text(); dir != "" {
			t.Config.DataDir = filepath.Clean(localPath(dir)) + "-weft"
		}
	}
	if shared {
		t.Config.DataDir = t.Config.Cell.Unshared(t.Config.DataDir)
	}
	t.Config.DataDir = cmp.Or(t.opts.DataDir, t.Config.DataDir)
	// A master and its slave need no setting beyond one directory, so no file shows that it is one of a pair.
	ifShared := "if a standby shares it, " + config.HowToReplicate
	if t.Config.Cell.Enabled() {
		ifShared = "no other node may share it, so give --data if it is on shared storage"
	}
	for _, store := range stores {
		store.report(config.Translated, "Weft keeps its own store in %s, and does not read ActiveMQ's: drain that first; %s", t.Config.DataDir, ifShared)
	}
}

// leastMemoryBytes is the lowest memory limit that a broker works with.
const leastMemoryBytes = 1 << 20

func (t *translator) readUsage(broker *element) {
	for _, memory := range broker.path("systemUsage", "systemUsage", "memoryUsage", "memoryUsage") {
		if limit := memory.attribute("limit").size(); limit > 0 {
			t.Config.Limits.MemoryBytes = max(limit, leastMemoryBytes)
		}
	}
}

func (t *translator) add(file string, line int, setting string, verdict config.Verdict, reason string) {
	t.Findings = append(t.Findings, config.Finding{File: file, Line: line, Setting: setting, Verdict: verdict, Reason: reason})
}
