package node

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/test/harness"
)

// ask returns the status and the body of an answer to guest, or why there is none.
func ask(n *Node, path string) string {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: harness.Patience}
	response, err := client.Get("http://guest:guest@" + n.Addresses().HTTP + path)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func TestTheExpiryCheckCoversStartTLSAndTheCell(t *testing.T) {
	forAnHour := certificate(t)
	forPeers := forAnHour
	forPeers.CAPEM = forAnHour.CertPEM
	nodes := startCell(t, func(cfg *config.Config) {
		cfg.Listen.XMPP, cfg.XMPP.TLS, cfg.Cell.TLS = anyPort, &forAnHour, &forPeers
	})
	var answer string
	harness.Eventually(t, "a leader's answer", func() bool {
		answer = ask(nodes[0], "/api/health/checks/certificate-expiration/1/days")
		return strings.HasPrefix(answer, "200 ") || strings.Contains(answer, "Certificates expiring")
	})
	if !strings.Contains(answer, `"protocol":"xmpp"`) || !strings.Contains(answer, `"protocol":"clustering"`) {
		t.Errorf("the answer is %s", answer)
	}
}

func TestScrapingEveryNodeOfACellCountsTheBrokerOnce(t *testing.T) {
	nodes := startCell(t, func(*config.Config) {})
	for path, want := range map[string]int{"/metrics/detailed?local=true": 1, "/metrics/detailed": len(nodes)} {
		harness.Eventually(t, fmt.Sprint(want, " nodes to have series at ", path), func() bool {
			withSeries := 0
			for _, n := range nodes {
				if answer := ask(n, path); !strings.HasPrefix(answer, "200 ") {
					return false
				} else if strings.Contains(answer, "weft_") {
					withSeries++
				}
			}
			return withSeries == want
		})
	}
}

func TestTheSchedulersQueueIsListedUnlessItIsAskedAway(t *testing.T) {
	cfg := testConfig(t)
	cfg.Listen.HTTP = anyPort
	n, _ := start(t, cfg)
	for _, name := range []string{"orders", broker.SchedulerPrefix + "x"} {
		_, err := n.parts.broker.VHost("/").Adopt(broker.QueueSpec{Name: name, Durable: true})
		must(t, err)
	}
	for query, want := range map[string]string{"": `{"name":"orders"},{"name":"scheduler://x"}`, "&hide_internal=true": `{"name":"orders"}`} {
		if got := ask(n, "/api/queues?columns=name"+query); strings.TrimSpace(got) != "200 ["+want+"]" {
			t.Errorf("with %q the answer is %s", query, got)
		}
	}
}
