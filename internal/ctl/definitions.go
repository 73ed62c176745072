package ctl

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/weftmq/weft/internal/definitions"
)

var definitionVerbs = []verb{
	{
		usage: "export_definitions FILE", summary: `Save the definitions to a file or to "-"; with -p, those of one virtual host`,
		run: exportDefinitions, flags: formatFlag, timeout: longTimeout,
	},
	{
		usage: "import_definitions [FILE]", summary: "Import a file or standard input, all or nothing; with -p, into one virtual host",
		run: importDefinitions, flags: formatFlag, timeout: longTimeout,
	},
}

func formatFlag(f *pflag.FlagSet) {
	f.String("format", "json", "the file's `FORMAT`, which must be json")
}

func (c *call) definitionsPath() ([]string, error) {
	if !strings.EqualFold(c.text("format"), "json") {
		return nil, fail(exitData, "Weft has definitions only in JSON, not in %q", c.text("format"))
	}
	if c.flags.Changed("vhost") {
		return []string{"definitions", c.vhost}, nil
	}
	return []string{"definitions"}, nil
}

func exportDefinitions(c *call) error {
	path, err := c.definitionsPath()
	if err != nil {
		return err
	}
	file := c.args[0]
	if file != "-" {
		c.say(`Exporting definitions in JSON to a file at "%s" ...`, file)
	}
	var text json.RawMessage // Whole and checked, before an older file is touched.
	if err := c.get(&text, path...); err != nil {
		return c.inVHost(err)
	}
	if file == "-" {
		c.write(printableJSON(string(text)) + "\n")
		return nil
	}
	const ownerOnly = 0o600 // It holds passwords.
	if err := os.WriteFile(file, append(text, '\n'), ownerOnly); err != nil {
		return fail(exitData, "%v", err)
	}
	return nil
}

func importDefinitions(c *call) error {
	path, err := c.definitionsPath()
	if err != nil {
		return err
	}
	name, source := "standard input", c.in
	if len(c.args) == 0 || c.args[0] == "-" {
		c.say("Importing definitions in JSON from standard input ...")
	} else {
		name = c.args[0]
		c.say(`Importing definitions in JSON from a file at "%s" ...`, name)
		file, err := os.Open(name)
		if err != nil {
			return fail(exitData, "%v", err)
		}
		defer func() { _ = file.Close() }()
		source = file
	}
	r := route(http.MethodPost, path...)
	if r.Body, err = io.ReadAll(io.LimitReader(source, definitions.MaxBytes+1)); err != nil {
		return fail(exitData, "%v", err)
	}
	if _, err := definitions.Parse(name, r.Body); err != nil { // Here the message can name the file.
		return fail(exitData, "%v", err)
	}
	if err := c.inVHost(c.send(r, nil)); refused(err, http.StatusBadRequest) {
		return fail(exitData, "nothing was imported from %s: %v", name, err)
	} else if err != nil {
		return err
	}
	c.say("The definitions are imported.")
	return nil
}
