package definitions

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/catalog"
)

// digestNote holds the digest of the files that were last imported at a start.
const digestNote = "definitions digest"

// Import adds files to a broker, all or nothing. It replaces users, permissions,
// policies and parameters of the same name, leaves queues and exchanges that
// exist as they are, and deletes nothing. If onlyVHost is set, every entry goes
// there, and those that belong to no virtual host are left out.
//
// What is wrong with the files is an *Error. Any other error is the disk's.
func Import(c *catalog.Catalog, b *broker.Broker, onlyVHost string, files ...*File) (warnings []Finding, err error) {
	im := &importer{broker: b, only: onlyVHost}
	return im.finish(c.Update(func(e *catalog.Edit) error { return im.plan(e, files) }))
}

// ImportAtStart is Import for a broker that serves nobody yet. Files that define
// users displace the initial user, unless they give it permissions. Files that
// define virtual hosts displace the initial one, unless they use it or it holds something.
func ImportAtStart(c *catalog.Catalog, b *broker.Broker, skipUnchanged bool, files []*File) (warnings []Finding, err error) {
	hash := sha256.New()
	for _, f := range files {
		hash.Write(f.digest[:])
	}
	digest := hex.EncodeToString(hash.Sum(nil))
	if skipUnchanged && c.State().Note(digestNote) == digest {
		return nil, nil
	}
	im := &importer{broker: b, atStart: true}
	warnings, err = im.finish(c.Update(func(e *catalog.Edit) error {
		e.PutNote(digestNote, digest)
		return im.plan(e, files)
	}))
	if err != nil || !slices.ContainsFunc(files, func(f *File) bool { return len(f.vhosts) > 0 }) {
		return warnings, err
	}
	return warnings, c.Update(func(e *catalog.Edit) error {
		e.DropInitialVHosts(func(name string) bool { return im.hosts[name] != nil || holdsSomething(b.VHost(name)) })
		return nil
	})
}

// importer turns files into one edit of the catalog.
type importer struct {
	findings
	edit    *catalog.Edit
	broker  *broker.Broker // Nil for a check.
	only    string
	atStart bool

	hosts map[string]*host // Each that the files name.
	order []*host
	// refusedUsers have had their problem, which their permissions need not repeat.
	refusedUsers map[string]bool
}

// each visits one section of every file, so that files may refer to each other in any order.
func each[T any](files []*File, section func(*File) []entry[T], visit func(entry[T])) {
	for _, f := range files {
		for _, e := range section(f) {
			visit(e)
		}
	}
}

func (im *importer) plan(edit *catalog.Edit, files []*File) error {
	im.edit, im.hosts, im.refusedUsers = edit, map[string]*host{}, map[string]bool{}
	for _, f := range files {
		im.warnings = append(im.warnings, f.warnings...)
	}
	if im.only == "" {
		im.planGlobal(files)
	} else if _, ok := edit.VHost(im.only); !ok {
		im.refuse(Place{}, "there is no virtual host %q", im.only)
		return im.err()
	} else if slices.ContainsFunc(files, func(f *File) bool {
		return len(f.users)+len(f.vhosts)+len(f.permissions)+len(f.topics)+len(f.globals) > 0
	}) {
		im.warn(Place{}, "an import into one virtual host leaves out users, virtual hosts, permissions and global parameters")
	}
	each(files, func(f *File) []entry[catalog.Policy] { return f.policies }, func(e entry[catalog.Policy]) {
		if h := im.host(e.Place, e.vhost); h != nil {
			e.value.VHost = h.VHost
			im.note(e.Place)(edit.PutPolicy(e.value))
		}
	})
	each(files, func(f *File) []entry[catalog.Parameter] { return f.parameters }, func(e entry[catalog.Parameter]) {
		if h := im.host(e.Place, e.vhost); h != nil {
			e.value.VHost = h.VHost
			im.note(e.Place)(edit.PutParameter(e.value, nil))
		}
	})
	each(files, func(f *File) []entry[broker.ExchangeSpec] { return f.exchanges }, im.exchange)
	each(files, func(f *File) []entry[queueEntry] { return f.queues }, im.queue)
	each(files, func(f *File) []entry[broker.Binding] { return f.bindings }, im.binding)
	edit.Declare(im.topologies())
	return im.err()
}

func (im *importer) planGlobal(files []*File) {
	if im.atStart && slices.ContainsFunc(files, func(f *File) bool { return len(f.users) > 0 }) {
		assumed := map[string]bool{} // The users whom the files give permissions, and do not define.
		each(files, func(f *File) []entry[catalog.Permission] { return f.permissions }, func(e entry[catalog.Permission]) { assumed[e.value.User] = true })
		each(files, func(f *File) []entry[userEntry] { return f.users }, func(e entry[userEntry]) { delete(assumed, e.value.Name) })
		im.edit.DropInitialUsers(func(name string) bool { return assumed[name] })
	}
	each(files, func(f *File) []entry[userEntry] { return f.users }, im.user)
	each(files, func(f *File) []entry[vhostEntry] { return f.vhosts }, im.vhost)
	each(files, func(f *File) []entry[catalog.Permission] { return f.permissions }, func(e entry[catalog.Permission]) {
		if h := im.host(e.Place, e.vhost); h != nil && im.takesRights(e.Place, e.value.User) {
			e.value.VHost = h.VHost
			im.note(e.Place)(im.edit.PutPermission(e.value))
		}
	})
	each(files, func(f *File) []entry[catalog.TopicPermission] { return f.topics }, func(e entry[catalog.TopicPermission]) {
		if h := im.host(e.Place, e.vhost); h != nil && im.takesRights(e.Place, e.value.User) {
			e.value.VHost = h.VHost
			im.note(e.Place)(im.edit.PutTopicPermission(e.value))
		}
	})
	each(files, func(f *File) []entry[catalog.GlobalParameter] { return f.globals }, func(e entry[catalog.GlobalParameter]) {
		if !isInternal(e.value.Name) {
			im.note(e.Place)(im.edit.PutGlobalParameter(e.value))
		}
	})
}

// isInternal is true of the global parameters that describe one RabbitMQ cluster's own state.
func isInternal(name string) bool {
	return name == "internal_cluster_id" || name == "imported_definition_hash_value"
}

// note returns a function that takes what a Put returns, and records it for the entry at a place.
func (im *importer) note(at Place) func(bool, error) {
	return func(_ bool, err error) {
		if err != nil {
			im.refuse(at, "%v", err)
		}
		for _, text := range im.edit.TakeWarnings() {
			im.warn(at, "%s", text)
		}
	}
}

const configuredUser = "the configuration file defines this user, so the entry is left out"

func (im *importer) user(e entry[userEntry]) {
	u := e.value.User
	if im.edit.Configured(u.Name) {
		im.warn(e.Place, configuredUser)
		return
	}
	was, _ := im.edit.User(u.Name)
	if password := e.value.password; password != "" {
		lacksKeys := was.ScramKeys == "" || was.SigningKey == "" && slices.Contains(u.Tags, auth.TagRocketMQ)
		if u.PasswordHash = was.PasswordHash; !auth.Matches(u.PasswordHash, password) || lacksKeys {
			u.SetPassword(password)
		}
	}
	if u.Limits == nil {
		u.Limits = was.Limits
	}
	_, err := im.edit.PutUser(u)
	im.refusedUsers[u.Name] = err != nil
	im.note(e.Place)(false, err)
}

func (im *importer) takesRights(at Place, user string) bool {
	if im.edit.Configured(user) {
		im.warn(at, configuredUser)
		return false
	}
	return !im.refusedUsers[user]
}

func (im *importer) vhost(e entry[vhostEntry]) {
	v := e.value.VHost
	was, _ := im.edit.VHost(v.Name)
	v.Description, v.DefaultQueueType = cmp.Or(v.Description, was.Description), cmp.Or(v.DefaultQueueType, was.DefaultQueueType)
	if v.Tags == nil {
		v.Tags = was.Tags
	}
	if v.Limits == nil {
		v.Limits = was.Limits
	}
	if !e.value.setsProtection {
		v.Protected = was.Protected
	}
	if _, err := im.edit.PutVHost(v); err != nil {
		im.refuse(e.Place, "%v", err)
		im.standIn(v.Name)
	} else {
		im.host(e.Place, v.Name)
	}
}

// standIn makes up a virtual host in an import that has failed anyway, so that
// its entries show their own problems and not this one again.
func (im *importer) standIn(name string) bool {
	_, err := im.edit.PutVHost(catalog.VHost{Name: name})
	return err == nil
}

// host returns the virtual host that an entry is for, or nil if it has none.
func (im *importer) host(at Place, name string) *host {
	name = cmp.Or(im.only, name)
	if h, seen := im.hosts[name]; seen {
		return h
	}
	im.hosts[name] = nil
	if _, exists := im.edit.VHost(name); name == "" {
		im.refuse(at, `"vhost" is missing; the export of one virtual host can only be imported into one, through /api/definitions/VHOST`)
		return nil
	} else if !exists {
		im.refuse(at, `the virtual host %.300q does not exist, and is not among "vhosts"`, name)
		if !im.standIn(name) {
			return nil
		}
	}
	h := newHost(name, im.broker)
	im.hosts[name], im.order = h, append(im.order, h)
	return h
}

// finish puts the broker's refusal of an exchange, a queue or a binding at its entry.
func (im *importer) finish(err error) ([]Finding, error) {
	var refused *broker.ImportError
	if errors.As(err, &refused) {
		im.refuse(im.placeOf(refused), "%v", refused.Err)
		err = im.err()
	}
	return im.warnings, err
}
