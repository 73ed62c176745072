package node

import (
	"errors"
	"fmt"

	"github.com/weftmq/weft/internal/catalog"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/definitions"
)

// servedNote is in the catalog of a cell that has had a broker running.
const servedNote = "cell has served"

// attachCatalog puts the catalog in force in the broker, with the files of the configuration.
func (p *parts) attachCatalog(cfg config.Config, files []*definitions.File) error {
	if err := p.catalog.Attach(p.broker); err != nil {
		return err
	}
	if !cfg.Cell.Enabled() {
		return p.importDefinitions(cfg, files)
	}
	cfg.Catalog.SkipUnchanged = true // Or an election would set back what operators have changed.
	err := p.importDefinitions(cfg, files)
	served := p.catalog.State().Note(servedNote) != ""
	if _, refused := errors.AsType[*definitions.Error](err); refused && served {
		// Every node has these files, so one leader after another would fail.
		p.logger.Error("the cell goes on without its new definitions", "reason", err)
		return nil
	}
	if err != nil || served {
		return err
	}
	return p.catalog.Update(func(e *catalog.Edit) error { e.PutNote(servedNote, "yes"); return nil })
}

func (p *parts) importDefinitions(cfg config.Config, files []*definitions.File) error {
	if len(files) == 0 {
		return nil
	}
	warnings, err := definitions.ImportAtStart(p.catalog, p.broker, cfg.Catalog.SkipUnchanged, files)
	if err != nil {
		return notImported(err)
	}
	for _, w := range append(warnings, unreplicated(cfg, files)...) {
		p.logger.Warn("about the definitions", "finding", w.String())
	}
	return nil
}

// unreplicated names what the files expect to survive the loss of a machine, unless it does.
func unreplicated(cfg config.Config, files []*definitions.File) []definitions.Finding {
	if cfg.Cell.Enabled() {
		return nil
	}
	return definitions.Unreplicated(files, config.HowToReplicate)
}

func notImported(err error) error {
	return fmt.Errorf("the definitions were not imported, and nothing changed:\n%w", err)
}

// CheckDefinitions tries a configuration's definitions as on a broker with no
// data. It adds what it finds to the report, and returns the configuration with
// the users that there would then be.
func CheckDefinitions(report *config.Report) (definitions.Summary, config.Config) {
	cfg := report.Config
	draft := catalog.Draft(configured(cfg), components())
	files, err := definitions.Read(cfg.Catalog.Definitions...)
	summary := definitions.Check(draft, files)
	if refused := (*definitions.Error)(nil); errors.As(err, &refused) {
		summary.Problems = refused.Problems
	}
	add := func(verdict config.Verdict, found []definitions.Finding) {
		for _, f := range found {
			report.Findings = append(report.Findings, config.Finding{File: f.File, Line: f.Line, Setting: f.Entry, Verdict: verdict, Reason: f.Reason})
		}
	}
	add(config.Refused, summary.Problems)
	add(config.Unsupported, append(summary.Warnings, unreplicated(cfg, files)...))
	report.Sort()
	cfg.Users = draft.Specs(configured(cfg))
	return summary, cfg
}
