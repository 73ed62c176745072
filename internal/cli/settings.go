package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/source"
)

// settingsFlags are the flags that bear on a broker's configuration.
type settingsFlags struct {
	file, data, http     string
	defines, definitions []string
	portOffset           int

	cell             []string
	node, cellListen string
}

// addFileFlags adds the flags that decide what a file means.
func (f *settingsFlags) addFileFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.data, "data", "", "keep the broker's data in `DIR` (default: the configuration's, or ./weft-data)")
	cmd.Flags().StringArrayVarP(&f.defines, "define", "D", nil, "give a variable of an XML file or a rabbitmq.conf a value, as `NAME=VALUE`; may be repeated")
}

func (f *settingsFlags) addDefinitionsFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.definitions, "definitions", nil, "import RabbitMQ's definitions from `FILE`, or a directory, in place of the configuration's; may be repeated")
}

func (f *settingsFlags) addPortFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.http, "http", "", "serve HTTP at `ADDR`, or nowhere with off (default: the configuration's, or 127.0.0.1:15672 if it is free)")
	cmd.Flags().IntVar(&f.portOffset, "port-offset", 0, "add `N` to every listener's port")
}

// addNodeFlags adds the flags of a cell that decide what a file means.
func (f *settingsFlags) addNodeFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.cell, "cell", nil, "be a node of the cell whose nodes are `NAME=HOST:PORT,...`; its secret is in "+config.CellSecretVariable)
	cmd.Flags().StringVar(&f.node, "node", "", "be the cell's node called `NAME`")
}

func (f *settingsFlags) addCellFlags(cmd *cobra.Command) {
	f.addNodeFlags(cmd)
	cmd.Flags().StringVar(&f.cellListen, "cell-listen", "", "listen for the cell's other nodes at `ADDR` (default: this node's address in the list)")
}

// base returns the defaults with the cell's flags, which come before the file
// because they decide what becomes of its settings for high availability.
func (f *settingsFlags) base() (base config.Config, err error) {
	base = config.Default()
	base.Cell = config.Cell{Node: strings.TrimSpace(f.node), Listen: strings.TrimSpace(f.cellListen)}
	if f.cell != nil {
		if base.Cell.Nodes, err = config.ParseCellNodes(strings.Join(f.cell, ",")); err != nil {
			return base, fmt.Errorf("--cell: %w", err)
		}
	}
	if f.node != "" {
		if err := config.CheckNodeName(base.Cell.Node); err != nil {
			return base, fmt.Errorf("--node: %w", err)
		}
	}
	if f.cellListen != "" {
		if err := config.CheckCellListen(base.Cell.Listen); err != nil {
			return base, fmt.Errorf("--cell-listen: %w", err)
		}
	}
	return base, nil
}

// refuseEmpty keeps an unset shell variable from starting a broker on the defaults.
func refuseEmpty(cmd *cobra.Command, _ []string) error {
	for _, name := range []string{"data", "config", "http", "secrets", "node", "cell-listen"} {
		if flag := cmd.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return errors.New("--" + name + " is empty")
		}
	}
	return nil
}

// read returns the defaults, overlaid by the file and then by the flags. Its
// error is about the flags; what is wrong with the file is in the report.
func (f *settingsFlags) read() (report *config.Report, err error) {
	options := source.Options{DataDir: f.data, Variables: map[string]string{}}
	for _, define := range f.defines {
		name, value, ok := strings.Cut(define, "=")
		if !ok || name == "" {
			return nil, errors.New("-D needs NAME=VALUE")
		}
		options.Variables[name] = value
	}
	base, err := f.base()
	if err != nil {
		return nil, err
	}
	if f.file != "" {
		report = source.Read(f.file, base, options)
	} else if report = (&config.Report{Config: base}); len(f.defines) > 0 {
		return nil, errors.New("-D needs --config with an activemq.xml, a broker.xml or a rabbitmq.conf")
	} else if f.data != "" {
		report.Config.DataDir = f.data
	}
	switch {
	case slices.Contains(f.definitions, ""):
		return nil, errors.New("--definitions is empty")
	case f.definitions != nil && report.Format == config.Definitions:
		report.Config.Catalog.Definitions = append(report.Config.Catalog.Definitions, f.definitions...)
	case f.definitions != nil:
		report.Config.Catalog.Definitions = f.definitions
	}
	if report.Config, err = report.Config.Offset(f.portOffset); err != nil {
		return nil, err
	}
	listen := &report.Config.Listen
	listen.OptionalHTTP = listen.OptionalHTTP && f.http == "" && f.portOffset == 0
	if strings.EqualFold(f.http, "off") {
		listen.HTTP = ""
		report.Config.Listeners = slices.DeleteFunc(report.Config.Listeners, func(l config.Listener) bool { return l.Protocol == config.HTTP })
	} else if f.http != "" {
		listen.HTTP = f.http
		if err = config.CheckListenAddress(f.http); err == nil {
			err = config.Listener{Name: "http", Address: f.http}.Clash(report.Config.AllListeners())
		}
		if err != nil {
			return nil, fmt.Errorf("--http: %w", err)
		}
	}
	report.SettleCell()
	return report, nil
}

// load is read for a broker that is to run.
func (f *settingsFlags) load() (*config.Report, error) {
	report, err := f.read()
	if err != nil {
		return nil, err
	}
	return report, report.Err()
}
