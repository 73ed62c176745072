package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func withSubcommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, withSubcommands(sub)...)
	}
	return all
}

var (
	weftCall  = regexp.MustCompile(`(?:^|[ (])weft ((?:'[^']*'|"[^"]*"|[^'"|<>#&)])*)`)
	shellWord = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
)

// argumentsIn returns those of the call of weft in a line for the shell.
func argumentsIn(line string) (args []string) {
	if call := weftCall.FindStringSubmatch(line); call != nil {
		for _, word := range shellWord.FindAllString(call[1], -1) {
			args = append(args, strings.Trim(word, `'"`))
		}
	}
	return args
}

func TestEveryCommandAndVerbHasAnExampleThatItAccepts(t *testing.T) {
	for _, cmd := range withSubcommands(newRootCommand()) {
		shown := false
		for line := range strings.SplitSeq(cmd.Example, "\n") {
			args := argumentsIn(line)
			if args == nil {
				continue
			}
			called, rest, err := newRootCommand().Find(args)
			if err == nil {
				err = called.ParseFlags(rest)
			}
			if err == nil {
				err = called.ValidateArgs(called.Flags().Args())
			}
			if err != nil || called.HasSubCommands() {
				t.Errorf("the example %q is refused: %v", line, err)
			}
			shown = shown || strings.HasPrefix(called.CommandPath()+" ", cmd.CommandPath()+" ")
		}
		if !shown {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
	}
}

func TestCompletion(t *testing.T) {
	broker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, map[string]string{
			"/api/queues/%2F":  `[{"name":"orders"},{"name":"other"},{"name":"$(date)"},{"name":"a b"},{"name":"a\n:0"},{"name":"--url"}]`,
			"/api/queues/shop": `[{"name":"invoices"}]`,
			"/api/vhosts":      `[{"name":"/"},{"name":"shop"}]`,
			"/api/users":       `[{"name":"ann"}]`,
		}[r.URL.EscapedPath()])
	}))
	defer broker.Close()
	t.Setenv("WEFT_URL", broker.URL)
	const files, noFiles, directories = ":0", ":4", ":16"
	for line, want := range map[string]string{
		"se":                                  "send serve " + noFiles,
		"serve ":                              noFiles,
		"serve --config ":                     files,
		"serve --data ":                       directories,
		"serve --port-offset ":                noFiles,
		"config check ":                       files,
		"data verify ":                        directories,
		"restore monday.tar ":                 noFiles,
		"network --format ":                   "table json dot " + noFiles,
		"bench --client ":                     "lean stock " + noFiles,
		"explain ":                            "orders other " + noFiles,
		"send ":                               noFiles,
		"ctl list_q":                          "list_queues " + noFiles,
		"ctl cell t":                          "transfer-leader " + noFiles,
		"ctl status --formatter ":             "table pretty_table json csv " + noFiles,
		"ctl add_vhost --default-queue-type ": "classic quorum " + noFiles,
		"ctl list_exchanges name policy ":     "type durable auto_delete internal arguments " + noFiles,
		"ctl list_queues -p ":                 "/ shop " + noFiles,
		"ctl purge_queue or":                  "orders " + noFiles,
		"ctl purge_queue -p shop ":            "invoices " + noFiles,
		"ctl purge_queue -p absent ":          noFiles,
		"ctl change_password ":                "ann " + noFiles,
		"ctl change_password ann ":            noFiles,
		"ctl import_definitions ":             files,
	} {
		out, err := executeRoot(t.Context(), slices.Concat([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(line, " "))...)
		out, _, _ = strings.Cut(out, "Completion ended")
		if got := strings.Join(strings.Fields(out), " "); err != nil || got != want {
			t.Errorf("%q is completed with %q, %v; want %q", line, got, err, want)
		}
	}
}
