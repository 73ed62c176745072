package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
)

// Verdict is what becomes of a setting.
type Verdict string

// The verdicts.
const (
	Refused     Verdict = "refused"     // The broker does not start.
	Risky       Verdict = "risky"       // It is obeyed, and leaves the broker open.
	Unsupported Verdict = "unsupported" // Weft behaves differently from what it asks.
	Inactive    Verdict = "not yet active"
	Meaningless Verdict = "no meaning" // Weft has nothing that it could apply to.
	Translated  Verdict = "translated" // It is obeyed in a way that deserves a word.
)

// Finding is something that an operator should know about one setting.
type Finding struct {
	File    string
	Line    int // Zero if the finding concerns the whole file.
	Setting string
	Verdict Verdict
	Reason  string
}

// String returns "FILE:LINE: SETTING: VERDICT: REASON".
func (f Finding) String() string {
	if f.Verdict == Refused {
		return f.text(f.Reason)
	}
	return f.text(string(f.Verdict) + ": " + f.Reason)
}

func (f Finding) text(reason string) string {
	if f.Setting != "" {
		reason = f.Setting + ": " + reason
	}
	if f.Line == 0 {
		return f.File + ": " + reason
	}
	return fmt.Sprintf("%s:%d: %s", f.File, f.Line, reason)
}

// Report is all that reading a configuration file yields.
type Report struct {
	// Config must not be run if Err is not nil. It then holds what could be read.
	Config   Config
	Findings []Finding
	// Variables holds the values that came from -D and the environment, with secrets masked.
	Variables map[string]string
	// Artemis is set for a broker.xml.
	Artemis *ArtemisFacts
	// Format is set for the files of RabbitMQ.
	Format Format
	// Blank is set for a weft.toml that holds nothing but comments and white space.
	Blank bool

	cellSettled bool // The file has a [cell].
}

// Sort puts the findings in the order of their lines, and drops repeats.
func (r *Report) Sort() {
	slices.SortFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Setting, b.Setting), cmp.Compare(a.Reason, b.Reason))
	})
	r.Findings = slices.Compact(r.Findings)
}

// Log writes the findings: as warnings, unless the broker behaves as the setting intends.
func (r *Report) Log(logger *slog.Logger) {
	for _, f := range r.Findings {
		log := logger.Warn
		if f.Verdict == Meaningless || f.Verdict == Translated {
			log = logger.Info
		}
		log("about the configuration", "finding", f.String())
	}
}

// Refusals returns the findings that keep the broker from starting.
func (r *Report) Refusals() []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Verdict != Refused })
}

// Err returns an error with a line for each refusal, or nil if there is none.
func (r *Report) Err() error {
	refusals := r.Refusals()
	var errs []error
	for _, f := range refusals[:min(len(refusals), maxProblems)] {
		errs = append(errs, errors.New(f.String()))
	}
	if more := len(refusals) - maxProblems; more > 0 {
		errs = append(errs, fmt.Errorf("%s: and %d more problems", refusals[0].File, more))
	}
	return errors.Join(errs...)
}
