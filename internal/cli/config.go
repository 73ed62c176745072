package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/node"
)

func newConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Check or convert a configuration file",
		Example: `  weft config check activemq.xml
  weft config convert activemq.xml > weft.toml`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say check or convert; see weft config --help")
		},
	}
	cmd.AddCommand(newCheckCommand(), newConvertCommand())
	return cmd
}

func oneFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("name one FILE; see %s --help", cmd.CommandPath())
	}
	return nil
}

func newCheckCommand() *cobra.Command {
	var flags settingsFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Say what a configuration file would run",
		Long: `Read a weft.toml, an activemq.xml, a broker.xml, a rabbitmq.conf or RabbitMQ's
definitions as "weft serve" would, without opening a port or touching the data.
Say what would run, and name each setting that Weft does not apply, with its
line. Exit with 1 if "weft serve" would refuse the file.`,
		Example: `  weft config check weft.toml
  weft config check definitions.json
  weft config check conf/activemq.xml -D peer=hub2.example.net --json`,
		Args:    oneFile,
		PreRunE: refuseEmpty,
		RunE: func(cmd *cobra.Command, args []string) error {
			flags.file = args[0]
			report, err := flags.read()
			if err != nil {
				return err
			}
			show := printSummary
			if isDefined(report) {
				show = func(out io.Writer, file string, report *config.Report) error {
					return checkDefined(out, file, report, asJSON)
				}
			} else if asJSON {
				show = printSummaryJSON
			}
			if err := show(cmd.OutOrStdout(), flags.file, report); err != nil {
				return err
			}
			if err := report.Err(); err != nil {
				return fmt.Errorf("the configuration would be refused:\n%w", err)
			}
			return nil
		},
	}
	flags.addFileFlags(cmd)
	flags.addDefinitionsFlag(cmd)
	flags.addPortFlags(cmd)
	flags.addCellFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func newConvertCommand() *cobra.Command {
	var flags settingsFlags
	var secrets string
	cmd := &cobra.Command{
		Use:   "convert FILE",
		Short: "Print the weft.toml that means the same as a configuration file",
		Long: `Print the weft.toml that runs the same broker as FILE. Settings that Weft does
not apply are listed in comments at its top.

Users' passwords become salted hashes, and private keys stay in their files. The
passwords of links and key stores are printed as they are, unless --secrets
names a directory for them. A cell's secret is never printed.`,
		Example: `  weft config convert activemq.xml --secrets ./secrets > weft.toml`,
		Args:    oneFile,
		PreRunE: refuseEmpty,
		RunE: func(cmd *cobra.Command, args []string) error {
			flags.file = args[0]
			report, err := flags.load()
			if err != nil {
				return err
			}
			if isDefined(report) {
				if node.CheckDefinitions(report); report.Err() != nil {
					return report.Err()
				}
			}
			written, err := config.Write(report.Config, keepIn(secrets))
			if err != nil {
				return err
			}
			if written.ClearSecrets > 0 {
				cmd.PrintErrln("weft: the output holds passwords in the clear; keep it private, or use --secrets DIR")
			}
			_, err = io.WriteString(cmd.OutOrStdout(), findingsComment(report.Findings)+written.Text)
			return err
		},
	}
	flags.addFileFlags(cmd)
	flags.addDefinitionsFlag(cmd)
	flags.addCellFlags(cmd)
	cmd.Flags().StringVar(&secrets, "secrets", "", "write each password of a link or key store to a new file in `DIR`")
	return cmd
}

func findingsComment(findings []config.Finding) string {
	var comment strings.Builder
	for _, f := range findings {
		fmt.Fprintf(&comment, "# %s\n", printable(f.String()))
	}
	if len(findings) > 0 {
		comment.WriteString("\n")
	}
	return comment.String()
}

// keepIn stores secrets where only their owner can read them, and overwrites no file.
func keepIn(dir string) config.Keeper {
	if dir == "" {
		return nil
	}
	return func(label, secret string) (string, error) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", err
		}
		path := filepath.Join(dir, label)
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return "", fmt.Errorf("keeping a password: %w", err)
		}
		_, err = file.WriteString(secret + "\n")
		return path, errors.Join(err, file.Close())
	}
}
