package cli

import (
	"fmt"
	"strings"

	"github.com/weftmq/weft/internal/insight"
)

var dotShapes = map[string]string{insight.KindBroker: "box", insight.KindCell: "box3d", insight.KindAddress: "plaintext"}

// graphviz returns a map in the DOT language.
func graphviz(m insight.Map) string {
	const broken = `, color="#c62828", fontcolor="#c62828", style=dashed`
	var text strings.Builder
	text.WriteString("digraph weft {\n  rankdir=LR\n  node [fontname=\"sans-serif\"]\n  edge [fontname=\"sans-serif\", fontsize=10]\n")
	for _, n := range m.Nodes {
		lines, style := []string{n.Name}, ""
		if n.Kind != insight.KindBroker && n.Kind != insight.KindAddress {
			lines = append(lines, "("+n.Kind+")")
		}
		for _, alarm := range n.Alarms {
			lines = append(lines, "short of "+alarm)
		}
		if shape := dotShapes[n.Kind]; shape != "" {
			style = ", shape=" + shape
		}
		if !n.Reachable {
			style += broken
		}
		fmt.Fprintf(&text, "  %s [label=%s%s]\n", dotText(n.ID), dotText(lines...), style)
	}
	for _, e := range m.Edges {
		var lines []string
		for _, line := range [...]string{e.Label, e.Limits, dotRate(e.Rate, ""), dotRate(e.RateBack, " back"), e.Reason} {
			if line != "" {
				lines = append(lines, line)
			}
		}
		style := ""
		if !e.Up {
			style = broken
		} else if e.Kind != insight.KindLink {
			style = ", style=dotted"
		}
		fmt.Fprintf(&text, "  %s -> %s [label=%s%s]\n", dotText(e.From), dotText(e.To), dotText(lines...), style)
	}
	return text.String() + "}\n"
}

func dotRate(rate *float64, way string) string {
	if rate == nil || *rate == 0 {
		return ""
	}
	return rateText(rate) + "/s" + way
}

// dotEscapes covers the ampersand too, since Graphviz reads entities in a label.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

// dotText quotes lines as one string.
func dotText(lines ...string) string {
	escaped := make([]string, len(lines))
	for i, line := range lines {
		escaped[i] = dotEscapes.Replace(harmless(line))
	}
	return `"` + strings.Join(escaped, `\n`) + `"`
}
