package cli

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/node"
)

type serveFlags struct {
	data, config, pprof string
	portOffset          int
}

func newServeCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a broker",
		Long: `Run a durable broker. With no configuration it listens on 127.0.0.1, AMQP on
5672 and HTTP on 15672, for the user guest with the password guest.

SIGTERM or Ctrl-C stops it cleanly. SIGHUP reads the configuration again.`,
		Example: `  weft serve
  weft serve --data ./second --port-offset 1
  weft serve --config /etc/weft/weft.toml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// An unset shell variable must not start a broker on the defaults.
			for _, name := range []string{"data", "config"} {
				if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
					return errors.New("--" + name + " is empty")
				}
			}
			return serve(cmd, flags)
		},
	}
	cmd.Flags().StringVar(&flags.data, "data", "", "keep the broker's data in `DIR` (default: the configuration's, or ./weft-data)")
	cmd.Flags().StringVar(&flags.config, "config", "", "read the settings from `FILE`, a weft.toml")
	cmd.Flags().IntVar(&flags.portOffset, "port-offset", 0, "add `N` to every listener's port")
	cmd.Flags().StringVar(&flags.pprof, "pprof", "", "serve Go's profiles at `ADDR`, which must be on loopback")
	return cmd
}

// load returns the defaults, overlaid by the file and then by the flags.
func (f serveFlags) load() (cfg config.Config, err error) {
	cfg = config.Default()
	if f.config != "" {
		if cfg, err = config.Load(f.config, cfg); err != nil {
			return cfg, err
		}
	}
	if f.data != "" {
		cfg.DataDir = f.data
	}
	cfg.Listen, err = cfg.Listen.Offset(f.portOffset)
	return cfg, err
}

func serve(cmd *cobra.Command, flags serveFlags) error {
	// Before anything slow, so that an early signal waits instead of killing the process.
	ctx, restoreSignals := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer restoreSignals()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	cfg, err := flags.load()
	if err != nil {
		return err
	}
	logger, level := newLogger(cmd.ErrOrStderr(), cfg.Log)
	if flags.pprof != "" {
		stop, err := serveProfiles(flags.pprof, logger)
		if err != nil {
			return err
		}
		defer stop()
	}
	broker, err := node.Start(cfg, logger)
	if err != nil {
		return err
	}
	for {
		select {
		case <-hangups:
			if err := reload(broker, flags, level); err != nil {
				logger.Error("the configuration was not reloaded, and nothing changed", "error", err)
			}
		case <-ctx.Done():
			restoreSignals() // A second Ctrl-C does not wait.
			logger.Info("stopping")
			if err := broker.Close(); err != nil {
				return err
			}
			logger.Info("stopped")
			return nil
		}
	}
}

func reload(broker *node.Node, flags serveFlags, level *slog.LevelVar) error {
	if flags.config == "" {
		return errors.New("the broker was started without --config")
	}
	cfg, err := flags.load()
	if err != nil {
		return err
	}
	if err := broker.Reload(cfg); err != nil {
		return err
	}
	level.Set(cfg.Log.Level)
	return nil
}

func newLogger(out io.Writer, settings config.Log) (*slog.Logger, *slog.LevelVar) {
	level := new(slog.LevelVar)
	level.Set(settings.Level)
	options := &slog.HandlerOptions{Level: level}
	if settings.JSON {
		return slog.New(slog.NewJSONHandler(out, options)), level
	}
	return slog.New(slog.NewTextHandler(out, options)), level
}
