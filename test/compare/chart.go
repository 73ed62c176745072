package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// chartedPeers head the columns of other brokers. Weft beside itself is not drawn.
var chartedPeers = []string{"RabbitMQ", "ActiveMQ", "Mosquitto", "NATS", "JetStream"}

// bar is one work, and the share of a peer's CPU that Weft takes for it.
type bar struct {
	peer, work, ratio string
	weft, other       float64
}

// bars reads the page's tables, so the chart stays true when only one section is measured again.
func bars(page string) (found []bar) {
	var peer string
	for text := range strings.Lines(page) {
		cells := strings.Split(strings.Trim(text, "| \n"), " | ")
		if len(cells) < 5 {
			continue
		}
		if cells[0] == "Work" {
			peer = cells[3]
		}
		b := bar{peer: peer, work: cells[0], ratio: cells[4]}
		_, err := fmt.Sscanf(strings.ReplaceAll(cells[2]+" "+cells[3], ",", ""), "%g µs %g µs", &b.weft, &b.other)
		if err == nil && cells[1] == cpuFigure && slices.ContainsFunc(chartedPeers, func(name string) bool { return strings.HasPrefix(peer, name) }) {
			found = append(found, b)
		}
	}
	return found
}

const chartStyle = `<style>
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.head { font-weight: 600 } .note { fill: #59636e } .end { text-anchor: end }
.page { fill: #fff } .peer { fill: #dde1e6 } .weft { fill: #0b6e75 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .note { fill: #9198a1 } .page { fill: #0d1117 } .peer { fill: #30363d } .weft { fill: #4cc2c9 }
}
</style>
`

// chart draws each peer's cost at one length, and Weft's over it to scale.
func chart(all []bar) string {
	const width, margin, barsAt, barLength, step = 900, 16, 390, 280, 21
	const title = "Broker CPU per message: Weft's share of the peer's. Shorter is better."
	var peers []string
	longest := 1.0
	for _, b := range all {
		if longest = math.Max(longest, b.weft/b.other); !slices.Contains(peers, b.peer) {
			peers = append(peers, b.peer)
		}
	}
	var body strings.Builder
	label := func(x, y int, class, text string) {
		fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" class=\"%s\">%s</text>\n", x, y, class, html.EscapeString(text))
	}
	box := func(y int, class string, share float64) {
		fmt.Fprintf(&body, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"14\" class=\"%s\"/>\n", barsAt, y-12, barLength*share/longest, class)
	}
	y := margin + step/2
	label(margin, y, "head", title)
	for _, peer := range peers {
		y += step * 3 / 2
		label(barsAt, y, "head", "Beside "+peer)
		for _, b := range all {
			if b.peer == peer {
				y += step
				label(barsAt-margin/2, y, "end", b.work)
				box(y, "peer", 1)
				box(y, "weft", b.weft/b.other)
				label(barsAt+barLength+margin/2, y, "head", b.ratio)
				label(width-margin, y, "note end", fmt.Sprintf("%s against %s µs", number(b.weft), number(b.other)))
			}
		}
	}
	return fmt.Sprintf("<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" role=\"img\">\n<title>%s</title>\n%s"+
		"<rect width=\"100%%\" height=\"100%%\" class=\"page\"/>\n%s</svg>\n", width, y+margin, html.EscapeString(title), chartStyle, &body)
}
