package ctl

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

var formatters = []string{"", "table", "pretty_table", "json", "csv"}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (c *call) forPeople() bool {
	return c.formatter == "pretty_table" || c.formatter == "" && c.terminal
}

func (c *call) write(text string) {
	if c.wrote = true; c.writeErr == nil {
		_, c.writeErr = io.WriteString(c.out, text)
	}
}

// say prints a line about what is being done, unless a program is to read the output.
func (c *call) say(format string, args ...any) {
	if !c.quiet && !c.silent && c.formatter != "json" && c.formatter != "csv" {
		c.write(printable(fmt.Sprintf(format, args...)) + "\n")
	}
}

// result prints a verb's outcome, which -q does not silence.
func (c *call) result(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); c.formatter == "json" {
		c.write(compact(object{"message": text}) + "\n")
	} else {
		c.write(printable(text) + "\n")
	}
}

// writeOK prints rabbitmqctl's JSON for a success.
func (c *call) writeOK(reply object) {
	reply["result"] = "ok"
	reply["node"], _ = c.nodeName() // The verb may have ended this user's login, and has still succeeded.
	c.write(compact(reply) + "\n")
}

func (c *call) warn(format string, args ...any) {
	_, _ = fmt.Fprintln(c.errOut, "weft:", printable(fmt.Sprintf(format, args...))) // There is nowhere else to tell.
}

// table prints rows as the formatter asks. With no rows there is no header, as in rabbitmqctl.
func (c *call) table(columns []column, rows []object) {
	if c.formatter == "json" {
		c.write(jsonTable(columns, rows))
		return
	}
	var lines [][]string
	if len(rows) > 0 && (c.formatter == "csv" || c.headers && !c.noHeaders && !c.silent) {
		lines = append(lines, names(columns))
	}
	for _, row := range rows {
		cells := make([]string, len(columns))
		for i, column := range columns {
			// CSV can quote any character, so there a name stays exact.
			if cells[i] = plain(column.of(row)); c.formatter != "csv" || c.terminal {
				cells[i] = printable(cells[i])
			}
		}
		lines = append(lines, cells)
	}
	var text strings.Builder // Writing to it cannot fail.
	switch {
	case c.formatter == "csv":
		for _, cells := range lines { // Every cell is quoted, as by rabbitmqctl and not by encoding/csv.
			text.WriteString(joinEach(cells, ",", func(cell string) string { return `"` + strings.ReplaceAll(cell, `"`, `""`) + `"` }) + "\n")
		}
	case c.forPeople():
		aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		writeLines(aligned, lines)
		_ = aligned.Flush()
	default:
		writeLines(&text, lines)
	}
	c.write(text.String())
}

func writeLines(to io.Writer, lines [][]string) {
	for _, cells := range lines {
		_, _ = io.WriteString(to, strings.Join(cells, "\t")+"\n")
	}
}

// jsonTable has rabbitmqctl's layout: a row on each line, and its keys in the columns' order.
func jsonTable(columns []column, rows []object) string {
	var text strings.Builder
	text.WriteString("[\n")
	for i, row := range rows {
		if i > 0 {
			text.WriteByte(',')
		}
		members := make([]string, len(columns))
		for j, column := range columns {
			members[j] = `"` + column.name + `":` + compact(column.of(row))
		}
		text.WriteString("{" + strings.Join(members, ",") + "}\n")
	}
	text.WriteString("]\n")
	return text.String()
}

// steers reports whether r could end a cell or a line, or change what a terminal shows.
func steers(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}

func escaped(text string, escape func(rune) string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, steers) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if steers(r) {
			safe.WriteString(escape(r))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// printable writes such characters as \t, \n, \x1b or \u202e.
func printable(text string) string {
	return escaped(text, func(r rune) string { return strings.Trim(fmt.Sprintf("%+q", r), "'") })
}

func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

// printableJSON escapes those that JSON lets a string hold. The value stays the same.
func printableJSON(text string) string {
	return escaped(text, func(r rune) string {
		if r < ' ' { // Only the layout has these.
			return string(r)
		}
		return fmt.Sprintf(`\u%04x`, r)
	})
}
