package definitions

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/catalog"
	"github.com/weftmq/weft/internal/message"
)

const queueTypeArgument = "x-queue-type"

// userEntry is a user with the password that the file gives in the clear, if it does.
type userEntry struct {
	catalog.User
	password string
}

func readUser(o *object) userEntry {
	o.require("name")
	u := userEntry{User: catalog.User{Name: o.text("name"), Limits: o.limits()}}
	if !o.has("tags") && o.flag("administrator", false) { // From before there were tags.
		u.Tags = []string{auth.TagAdministrator}
	}
	u.Tags = append(u.Tags, o.tags()...)
	u.password, u.PasswordHash = o.text("password"), o.text("password_hash")
	algorithm := o.text("hashing_algorithm")
	_, notBase64 := base64.StdEncoding.DecodeString(u.PasswordHash)
	switch {
	case u.PasswordHash == "":
	case u.password != "":
		o.refuse(`give "password" or "password_hash", not both`)
	case notBase64 != nil:
		o.refuse(`"password_hash" is not Base64; for a password in the clear use "password"`)
	case !slices.Contains([]string{"", auth.SHA256, auth.SHA512, auth.MD5}, algorithm):
		o.refuse("the hashing algorithm %.80q is not among %s, %s and %s", algorithm, auth.SHA256, auth.SHA512, auth.MD5)
	case auth.CheckHash(u.PasswordHash) != nil || algorithm != "" && algorithm != auth.Algorithm(u.PasswordHash):
		o.warn(`"password_hash" has the wrong length for its algorithm, so no password admits the user`)
		u.PasswordHash = ""
	}
	return u
}

// vhostEntry is a virtual host. What it does not mention stays as it is.
type vhostEntry struct {
	catalog.VHost
	setsProtection bool
}

func readVHost(o *object) vhostEntry {
	o.require("name")
	metadata := &object{fields: o.mapping("metadata"), place: o.place, findings: o.findings}
	v := vhostEntry{setsProtection: metadata.has("protected_from_deletion")}
	v.VHost = catalog.VHost{
		Name: o.text("name"), Limits: o.limits(), Tags: o.tags(), Protected: metadata.flag("protected_from_deletion", false),
		Description:      cmp.Or(o.text("description"), metadata.text("description")),
		DefaultQueueType: cmp.Or(metadata.text("default_queue_type"), o.text("default_queue_type")),
	}
	if v.Tags == nil {
		v.Tags = metadata.tags()
	}
	if o.flag("tracing", false) {
		o.warn("tracing has no effect")
	}
	return v
}

func readPermission(o *object) catalog.Permission {
	o.require("user", "vhost", "configure", "write", "read")
	return catalog.Permission{User: o.text("user"), Configure: o.text("configure"), Write: o.text("write"), Read: o.text("read")}
}

func readTopicPermission(o *object) catalog.TopicPermission {
	o.require("user", "vhost", "exchange", "write", "read")
	return catalog.TopicPermission{User: o.text("user"), Exchange: o.text("exchange"), Write: o.text("write"), Read: o.text("read")}
}

func readGlobalParameter(o *object) catalog.GlobalParameter {
	o.require("name", "value")
	return catalog.GlobalParameter{Name: o.text("name"), Value: o.raw("value")}
}

func readParameter(o *object) catalog.Parameter {
	o.require("component", "name", "value")
	return catalog.Parameter{Component: o.text("component"), Name: o.text("name"), Value: o.raw("value")}
}

func readPolicy(o *object) catalog.Policy {
	o.require("name", "pattern", "definition")
	return catalog.Policy{
		Name: o.text("name"), Pattern: o.text("pattern"), ApplyTo: o.text("apply-to"), Priority: o.integer("priority"), Definition: o.mapping("definition"),
	}
}

func readExchange(o *object) broker.ExchangeSpec {
	o.require("name", "type")
	return broker.ExchangeSpec{
		Name: o.text("name"), Type: o.text("type"), Args: o.settings(),
		Durable: o.flag("durable", true), AutoDelete: o.flag("auto_delete", false), Internal: o.flag("internal", false),
	}
}

// queueEntry is a queue with the type that an export gives beside its arguments.
type queueEntry struct {
	broker.QueueSpec
	kind string
}

func readQueue(o *object) queueEntry {
	o.require("name")
	q := queueEntry{kind: o.text("type"), QueueSpec: broker.QueueSpec{
		Name: o.text("name"), Args: o.settings(), Durable: o.flag("durable", true), AutoDelete: o.flag("auto_delete", false),
	}}
	if o.flag("exclusive", false) {
		o.warn("an imported queue has no connection to own it, so it is not exclusive")
	}
	if q.Args[queueTypeArgument] == "undefined" { // Some versions export a virtual host's lack of a default so.
		delete(q.Args, queueTypeArgument)
	}
	return q
}

// typed returns the queue with the type that it is to have where fallback is the default.
func (q queueEntry) typed(fallback string) broker.QueueSpec {
	if !q.Durable || q.AutoDelete {
		fallback = ""
	}
	kind := cmp.Or(q.kind, fallback)
	if _, named := q.Args[queueTypeArgument]; named || cmp.Or(kind, "classic") == "classic" && cmp.Or(fallback, "classic") == "classic" {
		return q.QueueSpec
	}
	spec := q.QueueSpec
	spec.Args = message.Table{queueTypeArgument: kind}
	maps.Copy(spec.Args, q.Args)
	return spec
}

func readBinding(o *object) broker.Binding {
	o.require("source", "destination", "destination_type")
	o.take("properties_key") // The API's name for a binding, which follows from the rest.
	b := broker.Binding{Source: o.text("source"), Target: broker.Target{Name: o.text("destination")}, Key: o.text("routing_key"), Args: o.arguments()}
	written := o.has("destination_type")
	switch kind := o.text("destination_type"); {
	case kind == "exchange":
		b.Target.Kind = broker.ToExchange
	case kind != "queue" && written:
		o.refuse(`"destination_type" must be "queue" or "exchange"`)
	}
	return b
}
