package demo

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// style is an ANSI graphics code.
type style string

const (
	plain style = "0"
	bold  style = "1"
	faint style = "2"
	bad   style = "1;31"
	good  style = "32"

	eraseLine = "\r\x1b[K"
	barCells  = 30
)

const picture = `
                   ┌──────┐         ┌────────┐
               ┌───┤ hub1 ├───┐  ┌──┤ spoke2 ├──▶ consumer
  ┌────────┐   │   └──┬───┘   │  │  └────────┘
  │ spoke1 ├───┤      │       ├──┤
  └────────┘   │   ┌──┴───┐   │  │  ┌────────┐
       ▲       └───┤ hub2 ├───┘  └──┤ spoke3 ├──▶ consumer
   producer        └──────┘         └────────┘
`

// screen tells the story. Only the demo's own goroutine uses it.
type screen struct {
	out         io.Writer
	styled      bool
	began       time.Time
	hasProgress bool // The cursor stands at the end of the progress line.
}

func newScreen(out io.Writer, styled bool) *screen {
	return &screen{out: out, styled: styled, began: time.Now()}
}

func number(n int) string { return humanize.Comma(int64(n)) }

func (s *screen) paint(st style, text string) string {
	if !s.styled {
		return text
	}
	return "\x1b[" + string(st) + "m" + text + "\x1b[0m"
}

// write ignores errors: the exit status gives the verdict even if nobody is reading.
func (s *screen) write(text string) { _, _ = io.WriteString(s.out, text) }

func (s *screen) line(text string) {
	s.clearProgress()
	s.write(text + "\n")
}

func (s *screen) clearProgress() {
	if s.hasProgress {
		s.write(eraseLine)
		s.hasProgress = false
	}
}

func (s *screen) introduce() {
	s.line(s.paint(bold, "Five Weft brokers, each its own process. One hub will die under load."))
	s.line(picture)
}

func (s *screen) step(st style, format string, args ...any) {
	clock := fmt.Sprintf("%5.1f s  ", time.Since(s.began).Seconds())
	s.line(s.paint(faint, clock) + s.paint(st, fmt.Sprintf(format, args...)))
}

func (s *screen) detail(format string, args ...any) {
	s.line(s.paint(faint, "         "+fmt.Sprintf(format, args...)))
}

func (s *screen) progress(t tally) {
	if !s.styled || t.confirmed == 0 {
		return
	}
	cells := barCells * t.received / messageCount
	bar := s.paint(good, strings.Repeat("█", cells)) + s.paint(faint, strings.Repeat("░", barCells-cells))
	s.write(fmt.Sprintf("%s         %s  sent %s  received %s", eraseLine, bar, number(t.confirmed), number(t.received)))
	s.hasProgress = true
}

func (s *screen) account(t tally) {
	verdict, text := good, "Every message arrived exactly once."
	if t.verdict() != nil {
		verdict, text = bad, "Not every message arrived exactly once."
	}
	s.line("")
	s.line(fmt.Sprintf("  sent      %7s  %s", number(t.confirmed), s.paint(faint, "each confirmed after fsync")))
	s.line(fmt.Sprintf("  received  %7s", number(t.received)))
	s.line(s.paint(verdict, fmt.Sprintf("  lost      %7s", number(t.lost))))
	s.line(s.paint(verdict, fmt.Sprintf("  repeated  %7s", number(t.repeated))))
	s.line("")
	s.line(s.paint(verdict, text))
}

func (s *screen) invite(console string) {
	s.line("")
	s.line("The brokers keep running, with a small shop's traffic. Log in as guest, with the password guest:")
	s.line("")
	s.line("  " + s.paint(bold, console))
	s.line("")
	s.line("Choose orders on the map, ask the queue invoices why it waits, or replay payments.dead.")
	s.line(s.paint(faint, "Enter kills the hub that carries the traffic, or restarts it. Ctrl-C ends the demo."))
}
