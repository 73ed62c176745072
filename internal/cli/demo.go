package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/weftmq/weft/internal/demo"
)

func newDemoCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a network of five brokers survive the loss of a hub",
		Long: `Start two hubs and three spokes as five processes on free loopback ports, and
send confirmed messages between the spokes. Kill the hub that carries them,
restart it, and count what arrived. The exit status is 1 if a message was lost
or repeated. No process or file is left behind.

With --watch the brokers then keep running, with light traffic, and the address
of the web console is printed. Enter kills a hub or restarts it, and Ctrl-C ends
the demo.`,
		Example: "  weft demo\n  weft demo --watch",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			binary, err := os.Executable()
			if err != nil {
				return fmt.Errorf("finding this program, to start brokers from it: %w", err)
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			signal.Ignore(syscall.SIGPIPE) // A closed pipe must not end the demo before it has cleaned up.
			file, ok := cmd.OutOrStdout().(*os.File)
			styled := ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
			err = demo.Run(ctx, demo.Options{Binary: binary, Out: cmd.OutOrStdout(), Styled: styled, Watch: watch, In: cmd.InOrStdin()})
			if ctx.Err() != nil && (err != nil || !watch) {
				return errors.New("the demo was interrupted")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&watch, "watch", false, "keep the brokers running afterwards, and print the web console's address")
	return cmd
}
