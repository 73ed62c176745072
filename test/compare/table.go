package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// line is one figure of one workload.
type line struct {
	work, figure, unit string
	weft, other        float64 // other is 0 if it was not measured.
	peer               string  // Heads the table's column. Empty: RabbitMQ.
	otherIs            string  // Empty: the peer.
	target             target
}

// beside names the column of what the lines compare Weft with.
func beside(peer string, lines []line) []line {
	for i := range lines {
		lines[i].peer = peer
	}
	return lines
}

// target is a goal for a figure. The zero value is no goal.
type target struct {
	text string
	met  func(weft, other float64) bool
}

func ratioAtMost(numerator, denominator float64) target {
	return target{"ratio at most " + fraction(numerator, denominator), func(weft, other float64) bool {
		return weft*denominator <= other*numerator
	}}
}

func ratioAtLeast(numerator, denominator float64) target {
	return target{"ratio at least " + fraction(numerator, denominator), func(weft, other float64) bool {
		return weft*denominator >= other*numerator
	}}
}

func under(limit float64, unit string) target {
	return target{fmt.Sprintf("under %g %s", limit, unit), func(weft, _ float64) bool { return weft < limit }}
}

func fraction(numerator, denominator float64) string {
	if denominator == 1 {
		return fmt.Sprint(numerator)
	}
	return fmt.Sprintf("%g/%g", numerator, denominator)
}

// missed counts a figure of zero as a miss: it means too short a run to measure.
func (l line) missed() bool {
	return l.target.met != nil && (l.weft <= 0 || !l.target.met(l.weft, l.other))
}

// table gives a new heading wherever the peer changes. A run of lines with nothing beside them has fewer columns.
func table(lines []line) string {
	var b strings.Builder
	for len(lines) > 0 {
		n := 1
		for n < len(lines) && lines[n].peer == lines[0].peer {
			n++
		}
		if b.Len() > 0 {
			b.WriteString("\n")
		}
		writeTable(&b, lines[:n])
		lines = lines[n:]
	}
	return b.String()
}

func writeTable(b *strings.Builder, lines []line) {
	alone := !slices.ContainsFunc(lines, func(l line) bool { return l.other != 0 })
	write := func(cells ...string) {
		if alone {
			cells = slices.Delete(cells, 3, 5)
		}
		fmt.Fprintf(b, "| %s |\n", strings.Join(cells, " | "))
	}
	write("Work", "Figure", "Weft", cmp.Or(lines[0].peer, "RabbitMQ"), "Ratio", "Target", "Met")
	write("---", "---", "--:", "--:", "--:", "---", "---")
	for i, l := range lines {
		work, other, ratio, met := l.work, "", "", ""
		if i > 0 && work == lines[i-1].work {
			work = ""
		}
		if l.other != 0 {
			other, ratio = quantity(l.other, l.unit), describeRatio(l.weft/l.other)
		}
		if l.otherIs != "" {
			other += " (" + l.otherIs + ")"
		}
		if l.missed() {
			met = "**no**"
		} else if l.target.met != nil {
			met = "yes"
		}
		write(work, l.figure, quantity(l.weft, l.unit), other, ratio, l.target.text, met)
	}
}

func quantity(x float64, unit string) string { return strings.TrimSpace(number(x) + " " + unit) }

func describeRatio(r float64) string {
	if r > 0 && r < 0.5 {
		return "1/" + number(1/r)
	}
	return number(r)
}

// number rounds to three significant digits, which is already more than repeats from run to run.
func number(x float64) string {
	if x == 0 {
		return "0"
	}
	exponent := int(math.Floor(math.Log10(math.Abs(x)))) - 2
	if exponent < 0 {
		return fmt.Sprintf("%.*f", -exponent, x)
	}
	step := math.Pow10(exponent)
	return humanize.Comma(int64(math.Round(x/step) * step))
}
