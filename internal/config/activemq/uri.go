package activemq

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/weftmq/weft/internal/config"
)

// endpoint is a transport's URI taken apart.
type endpoint struct {
	scheme, address string
	// options holds the URI's options as the attributes of an element named
	// "URL option", which the sweep treats like any other.
	options *element
}

const optionsName = "URL option"

// parseEndpoint quotes nothing in its errors, since a URI may hold a password.
func parseEndpoint(a *attribute, uri string) (endpoint, error) {
	rest, query, _ := strings.Cut(strings.TrimSpace(uri), "?")
	scheme, address, ok := strings.Cut(rest, "://")
	if !ok || !urlScheme.MatchString(scheme+":") {
		return endpoint{}, errors.New("must look like tcp://HOST:PORT")
	}
	address, _, _ = strings.Cut(address, "/") // What follows is the local address to dial from, or a path.
	return endpoint{scheme: strings.ToLower(scheme), address: address, options: parseOptions(a, query)}, nil
}

// optionPrefix matches the prefixes that say which Java object takes an option.
var optionPrefix = regexp.MustCompile(`^(transport\.|socket\.|nested\.)+`)

func parseOptions(a *attribute, query string) *element {
	options := &element{t: a.of.t, file: a.of.file, line: a.line, name: optionsName, parent: a.of, read: true}
	a.of.children = append(a.of.children, options)
	for option := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(strings.TrimSpace(option), "=")
		if unescaped, err := url.QueryUnescape(value); err == nil {
			value = unescaped
		}
		if name = optionPrefix.ReplaceAllString(name, ""); name == "" {
			continue
		}
		if len(options.attributes) == maxAttributes {
			a.refuse("has more than %d options", maxAttributes)
			break
		}
		earlier := options.attribute(name)
		if earlier == nil {
			options.attributes = append(options.attributes, &attribute{of: options, line: a.line, name: name, raw: value, expanded: true})
		} else if earlier.read = false; earlier.raw != value {
			earlier.report(config.Refused, "is given twice, with different values")
		}
	}
	return options
}

var compositeURI = regexp.MustCompile(`^([a-zA-Z]+):(?://)?\s*(.*)$`)

// splitComposite takes "scheme:(a,b)?options" apart. The brackets are optional.
func splitComposite(uri string) (scheme string, members []string, query string, err error) {
	parts := compositeURI.FindStringSubmatch(strings.TrimSpace(uri))
	if parts == nil {
		return "", nil, "", errors.New("must look like static:(tcp://HOST:PORT,tcp://HOST:PORT)")
	}
	scheme, list := strings.ToLower(parts[1]), parts[2]
	if strings.HasPrefix(list, "(") {
		end := strings.LastIndexByte(list, ')')
		if end < 0 {
			return "", nil, "", errors.New("a bracket is not closed")
		}
		list, query = list[1:end], strings.TrimSpace(list[end+1:])
		if query != "" && query[0] != '?' {
			return "", nil, "", errors.New("only ? and options may follow the closing bracket")
		}
	}
	for _, member := range splitMembers(list) {
		if member = strings.TrimSpace(member); member != "" {
			members = append(members, member)
		}
	}
	return scheme, members, strings.TrimPrefix(query, "?"), nil
}

// splitMembers cuts at the commas that are outside brackets.
func splitMembers(list string) []string {
	var members []string
	depth, start := 0, 0
	for i := range len(list) {
		switch c := list[i]; {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			members, start = append(members, list[start:i]), i+1
		}
	}
	return append(members, list[start:])
}
