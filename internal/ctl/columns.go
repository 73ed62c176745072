package ctl

import (
	"slices"
	"strings"
)

// column is one of rabbitmqctl's info items, and where the API has it.
type column struct {
	name    string
	field   string        // A path with dots. Empty for what Weft does not measure.
	convert func(any) any // Optional. It is not called for an absent field.
}

// fields returns columns that have the API's own names.
func fields(names string) (columns []column) {
	for name := range strings.FieldsSeq(names) {
		columns = append(columns, column{name: name, field: name})
	}
	return columns
}

// unmeasured returns columns that stay empty, so that a script's others keep their places.
func unmeasured(names string) (columns []column) {
	for name := range strings.FieldsSeq(names) {
		columns = append(columns, column{name: name})
	}
	return columns
}

func names(columns []column) (all []string) {
	for _, column := range columns {
		all = append(all, column.name)
	}
	return all
}

func at(row object, path string) any {
	var value any = row
	for key := range strings.SplitSeq(path, ".") {
		parent, _ := value.(object)
		value = parent[key]
	}
	return value
}

func (col column) of(row object) any {
	switch value := at(row, col.field); {
	case value == nil:
		return ""
	case col.convert != nil:
		return col.convert(value)
	default:
		return value
	}
}

// choose returns the columns that the arguments name, which commas may separate too.
func (c *call) choose(all []column, defaults string) (chosen []column, err error) {
	wanted := strings.Fields(strings.ReplaceAll(strings.Join(c.args, " "), ",", " "))
	if len(wanted) == 0 {
		wanted = strings.Fields(defaults)
	}
	for _, name := range wanted {
		i := slices.Index(names(all), name)
		if i < 0 {
			return nil, fail(exitUsage, "there is no item %q; choose among %s", name, strings.Join(names(all), ", "))
		}
		if slices.Contains(names(chosen), name) {
			continue
		}
		if chosen = append(chosen, all[i]); all[i].field == "" && !c.quiet && !c.silent {
			c.warn("Weft has no %s, so that column is empty", name)
		}
	}
	return chosen, nil
}

// list fetches and prints a list.
func (c *call) list(columns []column, segments ...string) error {
	rows, err := c.rows(columns, segments...)
	if err == nil {
		c.table(columns, rows)
	}
	return err
}

// listChosen is list for the columns that the arguments name.
func (c *call) listChosen(all []column, defaults, banner string, segments ...string) error {
	columns, err := c.choose(all, defaults)
	if err != nil {
		return err
	}
	c.say("%s", banner)
	return c.list(columns, segments...)
}
