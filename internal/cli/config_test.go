package cli

import (
	"context"
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

const brokerXML = `<beans><broker brokerName="${site}" useJmx="true">
<destinations><queue physicalName="orders"/></destinations>
<networkConnectors><networkConnector uri="multicast://default" userName="hub" password="link secret"/></networkConnectors>
<plugins><simpleAuthenticationPlugin><users><authenticationUser username="ann" password="user secret"/></users></simpleAuthenticationPlugin></plugins>
<transportConnectors>
<transportConnector name="jms" uri="nio://127.0.0.1:0"/><transportConnector uri="ws://127.0.0.1:0"/><transportConnector uri="amqp://127.0.0.1:0"/>
</transportConnectors></broker></beans>`

func writeHere(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func checkAsJSON(t *testing.T, args ...string) (s summary, refusal error) {
	t.Helper()
	out, refusal := executeRoot(t.Context(), append([]string{"config", "check", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(out), &s); err != nil {
		t.Fatalf("%v in %s", err, out)
	}
	return s, refusal
}

func TestCheckSaysWhatWouldRun(t *testing.T) {
	t.Chdir(t.TempDir())
	writeHere(t, "activemq.xml", brokerXML)
	if s, err := checkAsJSON(t, "activemq.xml"); err == nil || len(s.Refuse) != 1 || !strings.Contains(s.Refuse[0], "activemq.xml:1: broker brokerName: ${site}") {
		t.Errorf("without its variable: %+v, %v", s, err)
	}
	got, err := checkAsJSON(t, "activemq.xml", "-Dsite=north")
	want := summary{
		File: "activemq.xml", Variables: map[string]string{"site": "north"}, Broker: "north", Listeners: []string{"openwire:0", "ws:0", "amqp:0"},
		Peers: []string{}, Discovery: new("multicast://default"), Users: 1, Queues: 1, Findings: got.Findings, Refuse: []string{},
	}
	if err != nil || !reflect.DeepEqual(got, want) || len(got.Findings) != 2 {
		t.Errorf("got %+v, %v", got, err)
	}
	text, err := executeRoot(t.Context(), "config", "check", "activemq.xml", "-D", "site=north")
	if err != nil || strings.Contains(text, "secret") || !strings.Contains(text, "amqp10 on 127.0.0.1:0\n") || !strings.Contains(text, "activemq.xml:1: broker useJmx") {
		t.Errorf("got %s, %v", text, err)
	}
	if entries, _ := os.ReadDir("."); len(entries) != 1 {
		t.Errorf("checking left %v", entries)
	}
}

func TestConvertKeepsSecretsOutOrWarns(t *testing.T) {
	t.Chdir(t.TempDir())
	writeHere(t, "activemq.xml", brokerXML)
	convert := []string{"config", "convert", "activemq.xml", "-Dsite=north"}
	if out, err := executeRoot(t.Context(), convert...); err != nil || !strings.Contains(out, "passwords in the clear") || strings.Contains(out, "user secret") {
		t.Errorf("got %s, %v", out, err)
	}
	out, err := executeRoot(t.Context(), append(convert, "--secrets", "kept")...)
	if kept, _ := os.ReadFile("kept/1-password"); err != nil || strings.Contains(out, " secret") || string(kept) != "link secret\n" {
		t.Errorf("got %s, %v, and kept %q", out, err, kept)
	}
	writeHere(t, "weft.toml", out)
	if s, err := checkAsJSON(t, "weft.toml"); err != nil || s.Broker != "north" || len(s.Listeners) != 3 {
		t.Errorf("the converted file gives %+v, %v", s, err)
	}
	if _, err := executeRoot(t.Context(), append(convert, "--secrets", "kept")...); err == nil {
		t.Error("a kept secret was overwritten")
	}
}

func TestServeRunsAnActiveMQFileAndLogsItsFindings(t *testing.T) {
	t.Chdir(t.TempDir())
	writeHere(t, "activemq.xml", brokerXML)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	log, err := executeRoot(ctx, "serve", "--config", "activemq.xml", "-D", "site=north", "--http", "off")
	_, ready, _ := strings.Cut(log, "msg=ready name=north")
	if err != nil || !strings.Contains(ready, "jms=127.0.0.1:") || !strings.Contains(ready, "amqp10-3=") || strings.Contains(ready, "http=") ||
		!strings.Contains(log, "activemq.xml:1: broker useJmx") || strings.Contains(log, " secret") {
		t.Errorf("got %v and the log\n%s", err, log)
	}
}

func TestCheckPrintsTheGravestFindingsLast(t *testing.T) {
	t.Chdir(t.TempDir())
	writeHere(t, "activemq.xml", `<beans><broker deleteAllMessagesOnStartup="true">
<managementContext/>
<transportConnectors><transportConnector uri="tcp://0.0.0.0:0"/></transportConnectors></broker></beans>`)
	text, err := executeRoot(t.Context(), "config", "check", "activemq.xml")
	order := regexp.MustCompile(`(?s)\n\nactivemq.xml:2: managementContext: no meaning.*\n\nactivemq.xml:1: [^\n]*: unsupported.*\n\nactivemq.xml: risky`)
	if err != nil || !order.MatchString(text) {
		t.Errorf("got %s, %v", text, err)
	}
}
