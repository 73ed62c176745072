package catalog

import (
	"cmp"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
)

// The limits of an entry.
const (
	MaxNameBytes  = 255
	MaxValueBytes = 1 << 20 // Of a parameter's value or a description.
	MaxTags       = 64
)

// Edit is a set of changes that will be made together or not at all. Its State
// shows them at once. A change that returns an error has had no effect on it.
type Edit struct {
	State
	components Components
	copied     [kinds]bool
	changed    map[rowID]struct{}
	topologies []broker.Topology
	warnings   []string
}

// Draft returns an edit of a catalog that holds only what is configured, and is
// never stored. It serves to check changes with no broker.
func Draft(configured Configured, components Components) *Edit {
	s := emptyState()
	configured.layOver(s)
	return newEdit(s, components)
}

func newEdit(s *State, components Components) *Edit {
	return &Edit{State: *s, components: components, changed: map[rowID]struct{}{}}
}

// Declare adds exchanges, queues and bindings to the same commit. The broker checks them then.
func (e *Edit) Declare(topologies []broker.Topology) {
	e.topologies = append(e.topologies, topologies...)
}

// TakeWarnings returns, once, what the changes so far hold that has no effect.
func (e *Edit) TakeWarnings() (warnings []string) {
	warnings, e.warnings = e.warnings, nil
	return warnings
}

// PutNote stores a text for the broker's own use. It is not listed or exported.
func (e *Edit) PutNote(name, text string) { e.put(noteRow, key{name: name}, text) }

func (e *Edit) table(k kind, at key) map[key]any {
	if !e.copied[k] {
		e.rows[k], e.copied[k] = maps.Clone(e.rows[k]), true
	}
	e.changed[rowID{k, at}] = struct{}{}
	return e.rows[k]
}

func (e *Edit) put(k kind, at key, row any) (created bool) {
	if at.vhost != "" { // What is stored must find its virtual host, whatever becomes of the configuration.
		e.changed[rowID{vhostRow, key{vhost: at.vhost}}] = struct{}{}
	}
	created = e.rows[k][at] == nil
	e.table(k, at)[at] = row
	return created
}

func (e *Edit) remove(k kind, at key) error {
	if e.rows[k][at] == nil {
		return ErrNotFound
	}
	delete(e.table(k, at), at)
	return nil
}

func (e *Edit) removeAll(matches func(key) bool, of ...kind) {
	for _, k := range of {
		for at := range e.rows[k] {
			if matches(at) {
				delete(e.table(k, at), at)
			}
		}
	}
}

// PutVHost creates a virtual host, or replaces its description and limits.
func (e *Edit) PutVHost(v VHost) (created bool, err error) {
	if v.DefaultQueueType == "undefined" { // As RabbitMQ exports none.
		v.DefaultQueueType = ""
	}
	switch {
	case v.DefaultQueueType == "stream":
		return false, invalid("a stream must be asked for by name; use classic or quorum as the default queue type")
	case !slices.Contains([]string{"", "classic", "quorum"}, v.DefaultQueueType):
		return false, invalid("%q is not a queue type; use classic or quorum", v.DefaultQueueType)
	case len(v.Description) > MaxValueBytes:
		return false, invalid("the description is longer than %d bytes", MaxValueBytes)
	}
	if err := cmp.Or(checkName("the virtual host's name", v.Name), checkTags(v.Tags), checkLimits(v.Limits, MaxConnections, MaxQueues)); err != nil {
		return false, err
	}
	v.Tags, v.Limits = slices.Clone(v.Tags), maps.Clone(v.Limits)
	return e.put(vhostRow, key{vhost: v.Name}, v), nil
}

// DeleteVHost removes a virtual host with all that is in it.
func (e *Edit) DeleteVHost(name string) error {
	switch v, ok := e.VHost(name); {
	case !ok:
		return ErrNotFound
	case slices.Contains(e.fixed, name):
		return invalid("the virtual host %q is named in the configuration file; remove it there first", name)
	case v.Protected:
		return invalid("the virtual host %q is protected from deletion", name)
	}
	e.removeAll(func(at key) bool { return at.vhost == name }, vhostRow, permissionRow, topicRow, policyRow, operatorPolicyRow, parameterRow)
	if name == "/" || slices.Contains(e.initialVHosts, name) {
		e.PutNote(deletedNote("vhost", name), "yes")
	}
	return nil
}

// DropInitialVHosts deletes the initial virtual hosts that were never changed, unless keep wants them.
func (e *Edit) DropInitialVHosts(keep func(name string) bool) {
	for _, name := range e.initialVHosts {
		if !keep(name) && e.unstored[rowID{vhostRow, key{vhost: name}}] {
			_ = e.DeleteVHost(name) // It may be gone already.
		}
	}
}

// DropInitialUsers deletes the initial users who were never changed, unless keep wants them.
func (e *Edit) DropInitialUsers(keep func(name string) bool) {
	for _, spec := range e.initial {
		if spec.Login == auth.WithPassword && !keep(spec.Name) && e.unstored[rowID{userRow, key{owner: spec.Name}}] {
			_ = e.DeleteUser(spec.Name) // It may be gone already.
		}
	}
}

func (e *Edit) needVHost(name string) error {
	if _, ok := e.VHost(name); !ok {
		return invalid("there is no virtual host %q", name)
	}
	return nil
}

func checkName(what, name string) error {
	switch {
	case name == "":
		return invalid("%s is empty", what)
	case len(name) > MaxNameBytes:
		return invalid("%s has %d bytes, and the limit is %d", what, len(name), MaxNameBytes)
	case !utf8.ValidString(name):
		return invalid("%s is not UTF-8", what)
	}
	return nil
}

func checkTags(tags []string) error {
	if len(tags) > MaxTags {
		return invalid("there are %d tags, and the limit is %d", len(tags), MaxTags)
	}
	for _, tag := range tags {
		if err := checkName("a tag", tag); err != nil {
			return err
		}
	}
	return nil
}

func checkLimits(limits map[string]int, first, second string) error {
	for name := range limits {
		if name != first && name != second {
			return invalid("%q is not a limit; use %s or %s", name, first, second)
		}
	}
	return nil
}
