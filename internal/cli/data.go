package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weftmq/weft/internal/node"
)

func newDataCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "data",
		Short:   "Work on a stopped broker's data directory",
		Example: "  weft data reset-identity --data /var/lib/weft",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newResetIdentityCommand())
	return cmd
}

func newResetIdentityCommand() *cobra.Command {
	var flags settingsFlags
	cmd := &cobra.Command{
		Use:   "reset-identity [DIR]",
		Short: "Make a copied data directory a broker of its own",
		Long: `Give a stopped broker's data directory a new identity, so that it can join the
network beside the broker that it was copied from. It keeps its queues and every
message, so what both held when the copy was made is delivered by both. This
one flags them all as redelivered.`,
		Example: `  weft data reset-identity --data /var/lib/weft
  weft data reset-identity --config broker.xml`,
		Args:    cobra.MaximumNArgs(1),
		PreRunE: refuseEmpty,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				if flags.data != "" || args[0] == "" {
					return fmt.Errorf("name one data directory; see %s --help", cmd.CommandPath())
				}
				flags.data = args[0]
			}
			report, err := flags.load()
			if err != nil {
				return err
			}
			dir := report.Config.DataDir
			was, is, err := node.ResetIdentity(dir)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), `%s was broker %s, and is now %s.
It keeps its messages, flagged as redelivered; those that the original holds too will be delivered twice.
Give it a name of its own before you start it.
`, printable(dir), was, is)
			return err
		},
	}
	flags.addFileFlags(cmd)
	cmd.Flags().StringVar(&flags.file, "config", "", "take the data directory from `FILE`")
	return cmd
}
