package activemq

import (
	"regexp"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/config"
)

// ruling is what becomes of settings that the translation does not read.
type ruling struct {
	// names lists attributes and elements. "name=value" is a flag or a word that
	// asks for nothing when it has that value, and then gets no finding.
	names   string
	verdict config.Verdict
	reason  string
}

// sweep reports everything inside e that nobody has read.
func (t *translator) sweep(e *element) {
	if e.settled {
		return
	}
	for _, a := range e.attributes {
		if a.read || a.name == "id" {
			continue
		}
		if r, harmless := rule(e, a.name); harmless == "" || !a.is(harmless) {
			a.report(r.verdict, "%s", r.reason)
		}
	}
	if len(e.children) == 0 && strings.TrimSpace(string(e.content)) != "" {
		e.report(config.Refused, "holds text, where attributes or elements belong")
	}
	for _, child := range e.children {
		switch r, _ := rule(e, child.name); {
		case child.read || child.settled || r.verdict == "":
			t.sweep(child)
		default:
			child.report(r.verdict, "%s", r.reason)
		}
	}
}

func (a *attribute) is(value string) bool {
	if value == "true" || value == "false" {
		return a.flag(value == "true") == (value == "true")
	}
	return strings.EqualFold(a.text(), value)
}

// securityWord marks an unknown option of a URI as one that must not be passed over.
var securityWord = regexp.MustCompile(`(?i)ssl|tls|auth|cipher|protocols|verify|trust|keystore|cert|password`)

// rule finds the ruling on a name inside e, and the value with which it is harmless.
func rule(e *element, name string) (_ ruling, harmless string) {
	for _, r := range rulings[e.name] {
		for entry := range strings.FieldsSeq(r.names) {
			listed, harmless, _ := strings.Cut(entry, "=")
			if prefix, open := strings.CutSuffix(listed, "*"); listed == name || open && strings.HasPrefix(name, prefix) {
				return r, harmless
			}
		}
	}
	switch {
	case e.name == optionsName && !securityWord.MatchString(name), slices.Contains(lenient, e.name):
		return ruling{verdict: config.Unsupported, reason: "Weft does not know this setting"}, ""
	case e.name == optionsName:
		return ruling{verdict: config.Refused, reason: "it concerns security, and Weft does not know it here; TLS options need an ssl URI"}, ""
	}
	return ruling{verdict: config.Refused, reason: "Weft does not know this setting inside <" + e.name + ">, and it may concern security or durability"}, ""
}

// lenient lists the elements in which no setting concerns security or durability.
var lenient = []string{"policyEntry", "virtualTopic", "compositeQueue", "compositeTopic", "memoryUsage", "queue", "topic"}
