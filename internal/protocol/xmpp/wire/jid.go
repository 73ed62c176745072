package wire

import (
	"strings"

	"mellium.im/xmpp/jid"
)

// unescaper undoes XEP-0106. The library's own misreads an escape that is not at the start.
var unescaper = strings.NewReplacer(
	`\20`, " ", `\22`, `"`, `\26`, "&", `\27`, "'", `\2f`, "/", `\3a`, ":", `\3c`, "<", `\3e`, ">", `\40`, "@", `\5c`, `\`)

// JID is an address in the canonical form of RFC 7622, so == compares two.
type JID struct{ Local, Domain, Resource string }

// ParseJID reads an address.
func ParseJID(text string) (JID, error) {
	j, err := jid.Parse(text)
	if err != nil {
		return JID{}, err
	}
	return JID{j.Localpart(), j.Domainpart(), j.Resourcepart()}, nil
}

// Bare returns j without its resource.
func (j JID) Bare() JID { return JID{Local: j.Local, Domain: j.Domain} }

// Canonical reports whether j would be read back as it is.
func (j JID) Canonical() bool {
	read, err := ParseJID(j.String())
	return err == nil && read == j
}

func (j JID) String() string {
	text := j.Domain
	if j.Local != "" {
		text = j.Local + "@" + text
	}
	if j.Resource != "" {
		text += "/" + j.Resource
	}
	return text
}

// WrittenLocal returns the local part of an address in its own letter case, without the escapes of XEP-0106.
func WrittenLocal(text string) string { return unescaper.Replace(SplitJID(text).Local) }

// SplitJID reads what JID.String wrote, and checks nothing.
func SplitJID(text string) (j JID) {
	j.Local, j.Domain, j.Resource, _ = jid.SplitString(text)
	return j
}
