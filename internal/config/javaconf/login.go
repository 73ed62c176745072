package javaconf

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// LoginModule is one entry of a realm in login.config.
type LoginModule struct {
	Line        int
	Class, Flag string
	Options     map[string]string
}

// loginToken matches a comment, a quoted string, a mark, a word or a stray character.
var loginToken = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|[{};=]|[^\s{};="/]+|\S`)

// ParseLoginConfig reads JAAS's "realm { class flag option=value ...; ... };".
func ParseLoginConfig(text string) (realms map[string][]LoginModule, line int, err error) {
	text, line = lineEnds.Replace(text), 1
	next := func() string { // Empty at the end.
		for {
			at := loginToken.FindStringIndex(text)
			if at == nil {
				return ""
			}
			token := text[at[0]:at[1]]
			line, text = line+strings.Count(text[:at[1]], "\n"), text[at[1]:]
			if !strings.HasPrefix(token, "//") && !strings.HasPrefix(token, "/*") {
				return token
			}
		}
	}
	unquote := strings.NewReplacer(`\\`, `\`, `\"`, `"`, `"`, "").Replace
	realms = map[string][]LoginModule{}
	for realm := next(); realm != ""; realm = next() {
		if realm = unquote(realm); next() != "{" || realms[realm] != nil {
			return nil, line, errors.New("expected the name of a new realm, and {")
		}
		for class := next(); class != "}"; class = next() {
			m := LoginModule{Line: line, Class: class, Flag: strings.ToLower(next()), Options: map[string]string{}}
			if !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, m.Flag) {
				return nil, line, errors.New("expected }, or a module's class and then required, requisite, sufficient or optional")
			}
			for name := next(); name != ";"; name = next() {
				if next() != "=" || len(m.Options) == MaxAttributes {
					return nil, line, errors.New(`expected ; or an option such as name="value"`)
				}
				m.Options[name] = unquote(next())
			}
			realms[realm] = append(realms[realm], m)
		}
		if next() != ";" {
			return nil, line, errors.New("expected ; after }")
		}
	}
	return realms, line, nil
}

// Alternatives reports whether a login succeeds by exactly one of the modules,
// each of which is either of the class properties or one for guests.
func Alternatives(modules []LoginModule, properties string) bool {
	if len(modules) != 2 {
		return len(modules) == 1
	}
	first, second := modules[0], modules[1]
	return first.Class != second.Class && first.Flag == "sufficient" &&
		(first.Class == properties || strings.EqualFold(first.Options["credentialsInvalidate"], "true"))
}
