// Package complete tells a shell what may come next on weft's command line.
//
// Most of it follows from the help text: a flag or an argument that is shown as
// FILE gets files, DIR gets directories, and QUEUE the queues of a running broker.
package complete

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// byPlaceholder holds what completes the words that stand for values in help texts.
var byPlaceholder = map[string]cobra.CompletionFunc{
	"FILE":      cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
	"DIR":       cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	"COMPONENT": oneOf("federation-upstream", "federation-upstream-set", "shovel"),
	"LIMIT":     oneOf("max-connections", "max-channels", "all"),
	"USER":      fromBroker("users", false),
	"VHOST":     fromBroker("vhosts", false),
	"QUEUE":     fromBroker("queues", true),
	"EXCHANGE":  fromBroker("exchanges", true),
}

func oneOf(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

// Choices gives the values of one of cmd's flags.
func Choices(cmd *cobra.Command, flag string, values ...string) {
	if err := cmd.RegisterFlagCompletionFunc(flag, oneOf(values...)); err != nil {
		panic(err) // There is no such flag.
	}
}

// SomeOf completes arguments that each name another of the values.
func SomeOf(values []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, given []string, _ string) ([]string, cobra.ShellCompDirective) {
		return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return slices.Contains(given, value) }), cobra.ShellCompDirectiveNoFileComp
	}
}

// FromUsage gives a completion to each flag and argument of cmd and its subcommands that has none yet.
func FromUsage(cmd *cobra.Command) {
	for _, flags := range []*pflag.FlagSet{cmd.Flags(), cmd.PersistentFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			placeholder, _ := pflag.UnquoteUsage(flag)
			if flag.Name == "vhost" {
				placeholder = "VHOST"
			}
			if placeholder != "" { // A switch has none.
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, forPlaceholder(placeholder)) // It fails for one that has Choices.
			}
		})
	}
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = argument
	}
	for _, sub := range cmd.Commands() {
		FromUsage(sub)
	}
}

func argument(cmd *cobra.Command, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
	usage, _, _ := strings.Cut(cmd.Use, " --")
	placeholder := ""
	if words := strings.Fields(usage)[1:]; len(given) < len(words) {
		placeholder = strings.Trim(words[len(given)], "[]")
	}
	return forPlaceholder(placeholder)(cmd, given, prefix)
}

func forPlaceholder(placeholder string) cobra.CompletionFunc {
	if complete := byPlaceholder[placeholder]; complete != nil {
		return complete
	}
	return cobra.NoFileCompletions
}
