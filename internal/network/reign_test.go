package network

import (
	"testing"

	"github.com/weftmq/weft/internal/store"
)

func TestACellKeepsTheNameThatItsDataHad(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, step := range []struct {
		name    string
		inherit bool
		want    string
	}{
		{"cell-1", true, "cell-1"},
		{"host", false, "host"},
		{"cell-1", true, "host"},
	} {
		s, err := store.Open(store.Options{Dir: dir})
		must(t, err)
		got, err := KeepName(s, step.name, step.inherit)
		must(t, err)
		must(t, s.Close())
		if got != step.want {
			t.Errorf("KeepName(%q, %v) = %q, want %q", step.name, step.inherit, got, step.want)
		}
	}
}

// A closed store stands for a lost reign here, though its commits never take effect.
func TestPeersHearNothingOfCommitsThatALostReignCutShort(t *testing.T) {
	t.Parallel()
	for name, lost := range map[string]func(source, target *site) *site{
		"at the source": func(source, _ *site) *site { return source },
		"at the target": func(_, target *site) *site { return target },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := newSite(t, "source").start()
			source.app().use("q").send(letter{to: "q"}, numbers(0, 100)...)
			target := newSite(t, "target", source).start()
			target.client().declare("q", nil)
			source.awaitNews(target)
			deposed := lost(source, target)
			must(t, deposed.broker.Store().Close())
			target.client().consume("q")
			eventually(t, "the deposed broker's network halts", func() bool { return !deposed.host.do(func() {}) })
		})
	}
}
