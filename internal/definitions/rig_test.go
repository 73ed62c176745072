package definitions_test

import (
	"testing"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/catalog"
	"github.com/weftmq/weft/internal/definitions"
	"github.com/weftmq/weft/internal/federation/params"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

var (
	withNoFile = catalog.Configured{Users: []auth.UserSpec{{Name: "guest", PasswordHash: auth.Hash("guest"), Initial: true, Unrestricted: true}}, VHosts: []string{"/"}}
	components = catalog.Components{params.UpstreamComponent: checkParameter, params.UpstreamSetComponent: checkParameter, params.ShovelComponent: checkParameter}
)

func checkParameter(p catalog.Parameter, _ *auth.User) error {
	_, err := params.Peers(p.Component, p.VHost, p.Value)
	return err
}

type rig struct {
	t       *testing.T
	dir     string
	disk    *faultfs.FS
	catalog *catalog.Catalog
	broker  *broker.Broker
	stop    func()
}

func start(t *testing.T) *rig { return startOn(t, t.TempDir(), faultfs.New()) }

func startOn(t *testing.T, dir string, disk *faultfs.FS) *rig {
	r := &rig{t: t, dir: dir, disk: disk, stop: func() {}}
	t.Cleanup(func() { r.stop() })
	r.restart()
	return r
}

func (r *rig) restart() {
	r.t.Helper()
	r.stop()
	st, err := store.Open(store.Options{Dir: r.dir, FS: r.disk, SegmentBytes: 64 << 10})
	r.must(err)
	r.catalog, err = catalog.Open(st, catalog.Options{Configured: withNoFile, Components: components, BrokerName: "host"})
	r.must(err)
	r.broker, err = broker.Open(broker.Options{Store: st, SpillDir: r.t.TempDir(), VHosts: r.catalog.VHostNames()})
	r.must(err)
	r.must(r.catalog.Attach(r.broker))
	r.stop = func() { r.broker.Close(); _ = st.Close() }
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) try(vhost, text string) ([]definitions.Finding, error) {
	file, err := definitions.Parse("d.json", []byte(text))
	if err != nil {
		return nil, err
	}
	return definitions.Import(r.catalog, r.broker, vhost, file)
}

func (r *rig) load(vhost, text string) []definitions.Finding {
	r.t.Helper()
	warnings, err := r.try(vhost, text)
	r.must(err)
	return warnings
}

func (r *rig) loadAtStart(skipUnchanged bool, texts ...string) {
	r.t.Helper()
	var files []*definitions.File
	for _, text := range texts {
		file, err := definitions.Parse("d.json", []byte(text))
		r.must(err)
		files = append(files, file)
	}
	_, err := definitions.ImportAtStart(r.catalog, r.broker, skipUnchanged, files)
	r.must(err)
}

func (r *rig) export(vhost string) string {
	r.t.Helper()
	text, err := definitions.Export(r.catalog, r.broker, vhost)
	r.must(err)
	return string(text)
}

func (r *rig) admits(name, password string) bool {
	_, err := r.catalog.Registry().Login(name, password, nil)
	return err == nil
}

// shop has an entry of every kind, each on a line of its own.
const shop = `{
"vhosts": [{"name": "shop", "metadata": {"description": "é<", "tags": ["eu"], "default_queue_type": "quorum"}}],
"users": [{"name": "ann", "password": "s3cret", "tags": "monitoring, x", "limits": {"max-channels": 9}}],
"permissions": [{"user": "ann", "vhost": "shop", "configure": "^a", "write": "", "read": ".*"}],
"topic_permissions": [{"user": "ann", "vhost": "shop", "exchange": "events", "write": "^{username}", "read": ""}],
"global_parameters": [{"name": "cluster_name", "value": "site"}],
"policies": [{"vhost": "shop", "name": "ttl", "pattern": "^(?!amq\\.)", "apply-to": "queues", "definition": {"message-ttl": 5}}],
"parameters": [{"vhost": "shop", "component": "federation-upstream", "name": "up", "value": {"uri": "amqp://u:s3cret@up.invalid"}},
  {"vhost": "shop", "component": "vhost-limits", "name": "limits", "value": {"max-queues": 2}},
  {"vhost": "shop", "component": "operator_policy", "name": "cap", "value": {"pattern": "", "apply-to": "queues", "definition": {"max-length": 7}}}],
"exchanges": [{"vhost": "shop", "name": "events", "type": "headers"}],
"queues": [{"vhost": "shop", "name": "orders", "arguments": {"x-expires": 86400000.0}},
  {"vhost": "shop", "name": "plain", "type": "classic"}],
"bindings": [{"vhost": "shop", "source": "events", "destination": "orders", "destination_type": "queue", "arguments": {"n": 1.0, "l": [{}, 9007199254740993]}},
  {"vhost": "shop", "source": "amq.topic", "destination": "events", "destination_type": "exchange", "routing_key": "#"}]
}`
