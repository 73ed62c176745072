package insight_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

// metrics returns those that anyone may read, and the user's detailed ones.
func (s site) metrics() string {
	s.t.Helper()
	return s.scrape(s.HTTP+"/metrics", http.StatusOK) + s.scrape(s.user+":"+s.user+"@"+s.HTTP+"/metrics/detailed", http.StatusOK)
}

func (s site) scrape(address string, status int) string {
	s.t.Helper()
	response, err := http.Get("http://" + address)
	must(s.t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if must(s.t, err); response.StatusCode != status {
		s.t.Fatalf("%s gave %d: %s", address, response.StatusCode, text)
	}
	return string(text)
}

var metricName = regexp.MustCompile(`\b(weft|process|go)_[a-z_]+\b`)

func TestEveryMetricThatIsNamedExistsAndEveryOneIsDescribed(t *testing.T) {
	t.Parallel()
	other := serve(t, "other", "")
	cell := site{harness.ServeCell(t, 3, harness.Options{Config: linkTo(other), Listen: []string{"kafka"}}).Leader().Weft, t, "guest"}
	cell.leaveGroupBehind("log", "auditors")
	cell.connect().declare("q", nil)
	cell.do(`PUT parameters/federation-upstream/%2F/up {"value":{"uri":"`+other.URL()+`%2F"}}`,
		`PUT policies/%2F/federate {"pattern":"^q$","definition":{"federation-upstream":"up"}}`,
		`PUT parameters/shovel/%2F/s {"value":{"src-uri":"amqp://","src-queue":"from","dest-uri":"amqp://","dest-queue":"to"}}`)
	var scraped string
	harness.Eventually(t, "the links to have metrics", func() bool {
		scraped = cell.metrics()
		return strings.Contains(scraped, "weft_federation_link_up") && strings.Contains(scraped, "weft_shovel_up") && strings.Contains(scraped, "weft_link_received")
	})

	public := cell.scrape(cell.HTTP+"/metrics", http.StatusOK)
	expectText(t, public, "\nweft_federation_link_up{", "\nweft_shovel_up{", "\nweft_queues ")
	for line := range strings.Lines(public) {
		if regexp.MustCompile(`[{,](vhost|address|peer)=`).MatchString(line) && !strings.HasPrefix(line, "weft_federation_link_") && !strings.HasPrefix(line, "weft_shovel_") {
			t.Errorf("anyone can read %s", line)
		}
	}

	files := map[string]string{}
	for _, name := range []string{"monitoring/alerts.yml", "monitoring/dashboard.json", "observing.md", "cells.md", "federation.md"} {
		text, err := os.ReadFile("../../docs/" + name)
		must(t, err)
		files[name] = string(text)
	}
	if !json.Valid([]byte(files["monitoring/dashboard.json"])) {
		t.Error("the dashboard is not JSON")
	}
	for _, file := range []string{"monitoring/alerts.yml", "monitoring/dashboard.json", "observing.md"} {
		names := metricName.FindAllString(files[file], -1)
		if len(names) < 20 {
			t.Errorf("%s names only %d metrics", file, len(names))
		}
		for _, name := range names {
			ofBridges := name == "weft_bridge_sent_messages_total" || name == "weft_bridge_received_messages_total" // Package insight's own test has a bridge.
			elsewhere := ofBridges || strings.HasSuffix(name, "_") || strings.HasPrefix(name, "process_") && runtime.GOOS != "linux"
			if !elsewhere && !strings.Contains(scraped, "\n# TYPE "+name+" ") {
				t.Errorf("%s names %s, which does not exist", file, name)
			}
		}
	}
	for _, name := range regexp.MustCompile(`(?m)^# TYPE (weft_\w+)`).FindAllStringSubmatch(scraped, -1) {
		ofFederation := strings.HasPrefix(name[1], "weft_federation_link_") || strings.HasPrefix(name[1], "weft_shovel_")
		if !ofFederation && !strings.Contains(files["observing.md"]+files["cells.md"]+files["federation.md"], name[1]) {
			t.Errorf("no page describes %s", name[1])
		}
	}
}

func TestQueuesHaveBoundedMetricsAndADeepOneGetsAPlace(t *testing.T) {
	t.Parallel()
	s := serve(t, "a", "")
	c := s.connect()
	var queues []string
	for i := range 300 {
		queues = append(queues, fmt.Sprintf(`{"name":"q%d","vhost":"/","durable":true,"auto_delete":false,"arguments":{}}`, i))
	}
	s.do(`POST definitions {"queues":[` + strings.Join(queues, ",") + `]}`)
	listed := func() []string {
		return regexp.MustCompile(`(?m)^weft_queue_messages_ready.*`).FindAllString(s.metrics(), -1)
	}
	before := listed()
	if len(before) != 200 || fmt.Sprint(listed()) != fmt.Sprint(before) {
		t.Fatalf("%d queues are listed, want the same 200 each time", len(before))
	}

	const awkward = `late "and" deep\`
	c.declare(awkward, nil).send(awkward, 150)
	c.declare("not \xff UTF-8", nil).send("not \xff UTF-8", 200)
	expectText(t, s.metrics(), `weft_queue_messages_ready{queue="late \"and\" deep\\",vhost="/"} 150`, "weft_queues_unlisted 102\n",
		`weft_vhost_messages_ready{vhost="/"} 350`, `weft_protocol_connections{protocol="AMQP 0-9-1"} 1`)
	if after := listed(); len(after) != 200 {
		t.Errorf("%d queues are listed, want 200", len(after))
	}
}
