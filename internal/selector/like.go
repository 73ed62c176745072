package selector

import (
	"regexp"
	"strings"
)

const noEscape rune = -1

// pattern is the right side of LIKE. Neither form of it backtracks.
type pattern struct {
	pieces  []string       // The text around each %.
	general *regexp.Regexp // Set instead if the pattern has a _.
}

// compilePattern takes valid UTF-8. The escape character is an ordinary one
// unless %, _ or another escape follows it.
func compilePattern(source string, escape rune) *pattern {
	pieces, expression, general := []string{""}, `(?s)\A`, false
	runes := []rune(source)
	for i := 0; i < len(runes); i++ {
		escaped := runes[i] == escape && i+1 < len(runes) && (runes[i+1] == '%' || runes[i+1] == '_' || runes[i+1] == escape)
		if escaped {
			i++
		}
		switch r := runes[i]; {
		case r == '%' && !escaped:
			pieces, expression = append(pieces, ""), expression+".*"
		case r == '_' && !escaped:
			general, expression = true, expression+"."
		default:
			pieces[len(pieces)-1] += string(r)
			expression += regexp.QuoteMeta(string(r))
		}
	}
	if general {
		return &pattern{general: regexp.MustCompile(expression + `\z`)}
	}
	return &pattern{pieces: pieces}
}

func (p *pattern) matches(s string) bool {
	if p.general != nil {
		return p.general.MatchString(s)
	}
	last := len(p.pieces) - 1
	if last == 0 {
		return s == p.pieces[0]
	}
	s, found := strings.CutPrefix(s, p.pieces[0])
	for i := 1; i < last && found; i++ { // The earliest place for each piece leaves most for the rest.
		_, s, found = strings.Cut(s, p.pieces[i])
	}
	return found && strings.HasSuffix(s, p.pieces[last])
}
