package artemis

import (
	"regexp"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/config"
)

// ruling is what becomes of settings that the translation does not read.
type ruling struct {
	// names lists elements, attributes and options; one may end in *. "name=value"
	// asks for nothing when it has that value, and "name=" when it is empty.
	names   string
	verdict config.Verdict // With none, the setting's children are judged instead.
	reason  string
}

// securityWord marks an unknown option of a URL as one that must not be passed over.
var securityWord = regexp.MustCompile(`(?i)ssl|tls|auth|cipher|protocol|verify|trust|keystore|cert|crl|password|sasl|secur|proxy|socks`)

// lenient lists the elements in which no setting concerns security or durability.
var lenient = []string{"address-setting", "cluster-connection", "broadcast-group", "discovery-group"}

// sweep reports everything inside n that nobody has read.
func (t *translator) sweep(n *node) {
	if n.settled {
		return
	}
	if !n.valued && strings.TrimSpace(n.raw) != "" {
		n.report(config.Refused, "holds text, where elements belong; a variable cannot supply XML here, but xi:include can")
	}
	var tuning []string // A stock acceptor has many such options, which would bury the other findings.
	for _, child := range n.children {
		if child.settled {
			continue
		} else if child.read {
			t.sweep(child)
			continue
		}
		switch r, harmless := rule(n, child); {
		case harmless:
		case child.option && r.reason == tunesJVM:
			tuning = append(tuning, child.name)
		case r.verdict == "":
			child.valued = true
			t.sweep(child)
		default:
			child.report(r.verdict, "%s", r.reason)
		}
	}
	if tuning != nil {
		t.add(n.file, n.line, strings.Join(tuning, ", "), config.Meaningless, tunesJVM)
	}
}

// rule finds the ruling on a child of parent, and whether it is written so as to ask for nothing.
func rule(parent, n *node) (_ ruling, harmless bool) {
	table := rulings[parent.name]
	if n.option {
		table = optionRulings
	}
	for _, r := range table {
		for entry := range strings.FieldsSeq(r.names) {
			listed, value, conditional := strings.Cut(entry, "=")
			if prefix, open := strings.CutSuffix(listed, "*"); listed == n.name || open && strings.HasPrefix(n.name, prefix) {
				return r, conditional && len(n.children) == 0 && strings.EqualFold(n.text(), value)
			}
		}
	}
	if n.option && !securityWord.MatchString(n.name) || slices.Contains(lenient, parent.name) {
		return ruling{verdict: config.Unsupported, reason: "Weft does not know this setting; check its spelling"}, false
	}
	return ruling{verdict: config.Refused, reason: "Weft does not know this setting in <" + parent.name + ">, and it may concern security or durability; " +
		"check its spelling and its place, or remove it"}, false
}
