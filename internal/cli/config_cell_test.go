package cli

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

const (
	threeNodes = "a=127.0.0.1:7401,b=127.0.0.1:7402,c=[::1]:7403"
	cellSecret = "hunter2"
)

var asNodeB = []string{"--cell", threeNodes, "--node", "b"}

func TestCellFlagsAreChecked(t *testing.T) {
	t.Chdir(t.TempDir())
	writeHere(t, "weft.toml", `name = "north"`)
	for _, tc := range []struct {
		secret, flags, want string
	}{
		{"", "--node=a --cell=" + threeNodes, "--cell: the cell has no secret; give every node the same in WEFT_CELL_SECRET"},
		{"hunt", "--node=a --cell=" + threeNodes, "fewer than 6 characters"},
		{cellSecret, "--cell=" + threeNodes, "say with --node which node this is: one of a, b, c"},
		{cellSecret, "--node=d --cell=" + threeNodes, `--node: "d" is not among the cell's nodes: a, b, c`},
		{cellSecret, "--node= --cell=" + threeNodes, "--node is empty"},
		{cellSecret, "--node=a --cell=", "--cell: lists no node"},
		{cellSecret, "--node=a", "--node: needs --cell"},
		{cellSecret, "--cell-listen=:1", "--cell-listen: needs --cell"},
		{cellSecret, "--node=a --cell=a=127.0.0.1:1 --cell=a=127.0.0.1:2", "two nodes are named a"},
		{cellSecret, "--node=a --cell=a=127.0.0.1:5673 --port-offset=1", `port 5673 is already that of the listener "amqp"`},
	} {
		t.Setenv("WEFT_CELL_SECRET", tc.secret)
		_, err := executeRoot(t.Context(), append([]string{"config", "check", "weft.toml"}, strings.Fields(tc.flags)...)...)
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunt") {
			t.Errorf("%s gives %v, want %s", tc.flags, err, tc.want)
		}
	}
}

func TestCellFlagsOutrankTheFileAndConvertIntoIt(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("WEFT_CELL_SECRET", cellSecret)
	writeHere(t, "weft.toml", "[cell]\nnode = 'x'\nnodes = 'x=127.0.0.1:1'\nlisten = '127.0.0.1:7400'")
	want := &cellSummary{Node: "b", Listen: "127.0.0.1:7400", Nodes: map[string]string{"a": "127.0.0.1:7401", "b": "127.0.0.1:7402", "c": "[::1]:7403"}}
	if s, err := checkAsJSON(t, append(asNodeB, "weft.toml", "--port-offset=1")...); err != nil || !reflect.DeepEqual(s.Cell, want) || len(s.Findings) > 0 {
		t.Errorf("got %+v with %v, %v", s.Cell, s.Findings, err)
	}
	converted, err := executeRoot(t.Context(), append([]string{"config", "convert", "weft.toml"}, asNodeB...)...)
	if err != nil || strings.Contains(converted, cellSecret) {
		t.Fatalf("got %s, %v", converted, err)
	}
	writeHere(t, "weft.toml", converted)
	text, err := executeRoot(t.Context(), "config", "check", "weft.toml")
	if err != nil || !strings.Contains(text, "b at 127.0.0.1:7402, this one, listening on 127.0.0.1:7400\n") || strings.Contains(text, cellSecret) {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestHighAvailabilityIsNeverRunSilentlyOnOneBroker(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("WEFT_CELL_SECRET", cellSecret)
	activeMQ := func(attributes, body string) [2]string {
		return [2]string{"activemq.xml", "<broker brokerName='mq' " + attributes + ">" + body + "</broker>"}
	}
	store := func(body string) [2]string { return activeMQ("", "<persistenceAdapter>"+body+"</persistenceAdapter>") }
	artemis := func(body string) [2]string {
		return [2]string{"broker.xml", "<core><security-enabled>false</security-enabled>" + body + "</core>"}
	}
	for _, tc := range []struct {
		file           [2]string
		setting        string
		runs, unshared bool
	}{
		{file: store(`<kahaDB directory="/nfs/kahadb"/>`), setting: "kahaDB", runs: true},
		{file: store(`<kahaDB><locker><shared-file-locker/></locker></kahaDB>`), setting: "locker", unshared: true},
		{file: store(`<kahaDB locker="#lease"/>`), setting: "kahaDB locker", unshared: true},
		{file: store(`<mKahaDB lockKeepAlivePeriod="5000"/>`), setting: "mKahaDB lockKeepAlivePeriod", unshared: true},
		{file: store(`<jdbcPersistenceAdapter dataSource="#db"><locker><lease-database-locker/></locker></jdbcPersistenceAdapter>`), setting: "jdbcPersistenceAdapter", unshared: true},
		{file: store(`<replicatedLevelDB replicas="3" zkAddress="zk:2181"/>`), setting: "replicatedLevelDB", unshared: true},
		{file: activeMQ("", `<persistenceFactory><journalPersistenceAdapterFactory/></persistenceFactory>`), setting: "journalPersistenceAdapterFactory", unshared: true},
		{file: activeMQ("", `<services><masterConnector remoteURI="tcp://m:1"/></services>`), setting: "masterConnector", unshared: true},
		{file: activeMQ(`waitForSlave="true" passiveSlave="false"`, ""), setting: "broker waitForSlave", unshared: true},
		{file: artemis(`<ha-policy><replication><primary><group-name>g</group-name></primary></replication></ha-policy>`), setting: "replication"},
		{file: artemis(`<ha-policy><shared-store><backup/></shared-store></ha-policy>`), setting: "shared-store", unshared: true},
		{file: artemis(`<store><database-store><jdbc-connection-url>jdbc:x</jdbc-connection-url></database-store></store>`), setting: "store"},
		{file: artemis(`<broker-connections><amqp-connection uri="tcp://m:1" name="m"><mirror/></amqp-connection></broker-connections>`), setting: "amqp-connection"},
		{file: [2]string{"rabbitmq.conf", "cluster_formation.peer_discovery_backend = k8s\ncluster_formation.k8s.host = h"}, setting: "cluster_formation.peer_discovery_backend"},
		{file: [2]string{"rabbitmq.conf", "cluster_formation.classic_config.nodes.1 = r@a\ncluster_formation.classic_config.nodes.2 = r@b"}, setting: "cluster_formation.classic_config.nodes.2"},
		{file: [2]string{"rabbitmq.conf", "quorum_queue.initial_cluster_size = 3"}, setting: "quorum_queue.initial_cluster_size", runs: true},
		{file: [2]string{"rabbitmq.conf", "default_queue_type = quorum"}, setting: "default_queue_type", runs: true},
	} {
		name := tc.file[0]
		writeHere(t, name, tc.file[1])
		says := func(s summary, words ...string) bool {
			return slices.ContainsFunc(s.Findings, func(f string) bool {
				return strings.Contains(f, ": "+tc.setting+": ") && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(f, word) })
			})
		}
		if s, err := checkAsJSON(t, name); (err == nil) != tc.runs || len(s.Refuse) > 1 || !says(s, "--cell", "--node", "WEFT_CELL_SECRET") {
			t.Errorf("%s with no cell: %v, %q", tc.setting, err, s.Findings)
		}
		if s, err := checkAsJSON(t, append(asNodeB, name)...); err != nil || !says(s, "node") || says(s, "--cell") {
			t.Errorf("%s in a cell: %v, %q", tc.setting, err, s.Findings)
		}
		if text, _ := executeRoot(t.Context(), append([]string{"config", "check", name}, asNodeB...)...); strings.Contains(text, "weft-b\n") != tc.unshared {
			t.Errorf("%s: want a data directory of the node's own: %v, in\n%s", tc.setting, tc.unshared, text)
		}
	}
	writeHere(t, "broker.xml", artemis(`<broker-connections><amqp-connection><mirror/><sender/></amqp-connection></broker-connections>`)[1])
	if s, err := checkAsJSON(t, append(asNodeB, "broker.xml")...); err == nil {
		t.Errorf("a cell forwards nothing, but the file runs: %q", s.Findings)
	}
}

func TestQuorumQueuesAreNamedOnOneBrokerOnly(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("WEFT_CELL_SECRET", cellSecret)
	writeHere(t, "d.json", `{"queues": [{"vhost": "/", "name": "plain"},
{"vhost": "/", "name": "typed", "type": "quorum"}, {"vhost": "/", "name": "argued", "arguments": {"x-queue-type": "quorum"}}]}`)
	const want = `d.json:2: queue "typed" in "/": unsupported: a single broker keeps one copy of a quorum queue, and the files have 2; for more copies, run three nodes as a cell`
	if s, err := checkAsJSON(t, "d.json"); err != nil || len(s.Findings) != 1 || !strings.HasPrefix(s.Findings[0], want) {
		t.Errorf("with no cell: %q, %v", s.Findings, err)
	}
	if s, err := checkAsJSON(t, append(asNodeB, "d.json")...); err != nil || len(s.Findings) > 0 {
		t.Errorf("in a cell: %q, %v", s.Findings, err)
	}
}
