package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestWritingASectionLeavesTheRestAndRedrawsTheChart(t *testing.T) {
	speeds := func(work, peer string, weft, other float64) string {
		lines, _ := speedLines(work, speed{cpuMicros: weft, rate: 5}, speed{cpuMicros: other, rate: 4}, target{}, target{}, nil)
		return table(beside(peer, lines))
	}
	block := func(name, tables string) string {
		return fmt.Sprintf(sectionBegins, name) + "\n" + tables + "\n" + sectionEnds
	}
	page := func(cell string) string {
		return "Before.\n" + block("cell", cell) + "Between.\n" + block("nats", speeds("Kept", "NATS core", 3, 2)+"\n"+speeds("Own", "Weft", 1, 2)) + "After.\n"
	}
	file := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(file, []byte(strings.ReplaceAll(page(speeds("Old", "", 1, 2)), "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	fresh := speeds("A <new> & work", "", 100, 1250)
	if err := writeSection(file, "cell", fresh); err != nil {
		t.Fatal(err)
	}
	got, _ := readPage(file)
	if got != page(fresh) {
		t.Errorf("the page is\n%s", got)
	}
	if want := []bar{{"RabbitMQ", "A <new> & work", "1/12.5", 100, 1250}, {"NATS core", "Kept", "1.50", 3, 2}}; !slices.Equal(bars(got), want) {
		t.Errorf("the bars are %v, want %v", bars(got), want)
	}
	var drawn struct {
		Texts []string `xml:"text"`
	}
	svg, _ := os.ReadFile(chartFile(file))
	if err := xml.Unmarshal(svg, &drawn); err != nil || !slices.Contains(drawn.Texts, "A <new> & work") {
		t.Errorf("the chart has %q, %v", drawn.Texts, err)
	}
	if err := writeSection(file, "mqtt", fresh); err == nil || !strings.Contains(err.Error(), "writes mqtt") {
		t.Errorf("a section that has no place: %v", err)
	}
}

func TestChoosingRows(t *testing.T) {
	chosen, err := choose([]string{"nats", "latency"})
	if err != nil || len(chosen) != 2 || chosen[0].rows[0].name != "latency" || chosen[0].whole() || !chosen[1].whole() {
		t.Errorf("chose %v, %v", chosen, err)
	}
	if _, err := choose([]string{"fastest"}); err == nil || !strings.Contains(err.Error(), `"fastest"`) {
		t.Errorf("an unknown name: %v", err)
	}
}

func TestTheManualHasEverySectionAndItsChart(t *testing.T) {
	const file = "../../docs/performance.md"
	if err := checkPage(file, sections); err != nil {
		t.Fatal(err)
	}
	page, _ := readPage(file)
	if drawn, err := readPage(chartFile(file)); err != nil || drawn != chart(bars(page)) {
		t.Errorf("the chart is not that of the page's tables: %v", err)
	}
}
