package cli

import (
	"encoding/json"
	"strings"
	"testing"
)

const siteDefinitions = `{"vhosts": [{"name": "shop"}], "users": [{"name": "ann", "password": "ann", "tags": []}],
"global_parameters": [{"name": "cluster_name", "value": "north"}],
"parameters": [{"vhost": "shop", "component": "federation-upstream", "name": "up", "value": {"uri": "amqps://u:s3cret@south.invalid"}}],
"policies": [{"vhost": "shop", "name": "ha", "pattern": "", "definition": {"ha-mode": "all"}}],
"queues": [{"vhost": "shop", "name": "orders"}]}`

func TestCheckAndConvertCoverRabbitMQsFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	writeHere(t, "d.json", siteDefinitions)
	writeHere(t, "rabbitmq.conf", "load_definitions = d.json")
	converted, err := executeRoot(t.Context(), "config", "convert", "rabbitmq.conf")
	if err != nil {
		t.Fatal(err)
	}
	writeHere(t, "weft.toml", converted)
	for file, wants := range map[string][]string{
		"d.json":        {`"listeners":null`},
		"rabbitmq.conf": {`"listeners":["amqp:5672","http:15672"]`, "easily guessed"},
		"weft.toml":     {`"listeners":["amqp:5672"]`, "easily guessed"},
	} {
		out, err := executeRoot(t.Context(), "config", "check", file, "--json")
		compact, _ := json.Marshal(json.RawMessage(out))
		for _, want := range append(wants, `"broker":"north"`, `"peers":["south.invalid:5671"]`, `"users":1`, `"queues":1`, `"upstreams":1`, `d.json:4: policy \"ha\"`) {
			if err != nil || !strings.Contains(string(compact), want) || strings.Contains(out, "s3cret") {
				t.Errorf("%s: got %s, %v; want %s", file, compact, err, want)
			}
		}
	}
	if out, err := executeRoot(t.Context(), "config", "check", "d.json"); err != nil || !strings.Contains(out, "south.invalid:5671") || strings.Contains(out, "guest") {
		t.Errorf("as text, got %s, %v", out, err)
	}
	writeHere(t, "d.json", strings.Replace(siteDefinitions, `"shop", "name": "orders"`, `"shp", "name": "orders"`, 1))
	for _, verb := range []string{"check", "convert"} {
		if _, err := executeRoot(t.Context(), "config", verb, "rabbitmq.conf"); err == nil || !strings.Contains(err.Error(), `d.json:5: queue "orders"`) {
			t.Errorf("%s of a bad file gives %v", verb, err)
		}
	}
}
