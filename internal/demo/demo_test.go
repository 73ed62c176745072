package demo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestLedger(t *testing.T) {
	for _, tc := range []struct {
		name                      string
		early, confirmed, arrived []int // Early messages arrive before their confirm.
		want                      tally
	}{
		{"passes when each arrives once", []int{0}, []int{0, 1}, []int{1}, tally{confirmed: 2, received: 2}},
		{"counts a loss", nil, []int{0, 1}, []int{1}, tally{confirmed: 2, received: 1, lost: 1}},
		{"counts a repeat", []int{0}, []int{0}, []int{0}, tally{confirmed: 1, received: 1, repeated: 1}},
		{"lets no repeat hide a loss", nil, []int{0, 1}, []int{1, 1}, tally{confirmed: 2, received: 1, lost: 1, repeated: 1}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			l := newLedger(2)
			for _, n := range tc.early {
				l.receive(n)
			}
			for _, n := range tc.confirmed {
				l.confirm(n)
			}
			for _, n := range tc.arrived {
				l.receive(n)
			}
			got := l.tally()
			if got != tc.want || (got.verdict() == nil) != (tc.want.lost+tc.want.repeated == 0) {
				t.Errorf("tally() = %+v with the verdict %v; want %+v", got, got.verdict(), tc.want)
			}
		})
	}
}

func TestTheAccountOwnsUpToALoss(t *testing.T) {
	for _, styled := range []bool{false, true} {
		var out strings.Builder
		s := newScreen(&out, styled)
		total := tally{confirmed: 2000, received: 1997, lost: 3}
		s.progress(total)
		s.account(total)
		words := strings.Fields(out.String())
		if !slices.Contains(words, "1,997") || !strings.Contains(out.String(), "Not every message") {
			t.Errorf("the account is:\n%s", &out)
		}
		if strings.Contains(out.String(), "\x1b") != styled {
			t.Errorf("styled is %v, and the account is %q", styled, &out)
		}
	}
}

func TestAFailedStartLeavesNoFile(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	err := Run(t.Context(), Options{Binary: filepath.Join(temp, "absent"), Out: new(strings.Builder)})
	if err == nil || !strings.Contains(err.Error(), "starting spoke1") {
		t.Errorf("Run() = %v", err)
	}
	if entries, _ := os.ReadDir(temp); len(entries) != 0 {
		t.Errorf("the demo left %v", entries)
	}
}
