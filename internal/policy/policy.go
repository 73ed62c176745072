// Package policy reads RabbitMQ's policies and operator policies, and finds the
// ones that govern a queue or an exchange.
//
// It is pure: it stores nothing and changes nothing. The broker puts the
// answers into force.
package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Policy gives a definition to the queues or exchanges whose names match a pattern.
type Policy struct {
	VHost, Name string
	Pattern     string // Perl-style, and not anchored.
	ApplyTo     string // Empty means "all".
	Priority    int
	// Definition holds JSON values. A number is a json.Number, a float64, an int or an int64.
	Definition map[string]any
}

// Kind is a sort of thing that a policy can govern.
type Kind uint8

// The kinds.
const (
	Exchange Kind = iota
	ClassicQueue
	QuorumQueue
	Stream
	kindCount
)

// kinds is a set of Kind.
type kinds uint8

const (
	exchanges kinds = 1 << iota
	classicQueues
	quorumQueues
	streams
	queues = classicQueues | quorumQueues | streams
)

var scopes = map[string]kinds{
	"": exchanges | queues, "all": exchanges | queues, "exchanges": exchanges, "queues": queues,
	"classic_queues": classicQueues, "quorum_queues": quorumQueues, "streams": streams,
}

// Validate returns an error for what RabbitMQ would refuse, and a warning for
// each key that has no effect here. Neither names the policy.
func Validate(p Policy, operator bool) (warnings []string, err error) {
	_, warnings, err = compile(p, operator)
	return warnings, err
}

// rule is a policy that is ready for matching.
type rule struct {
	name       string
	priority   int
	governs    kinds
	pattern    *Pattern
	definition map[string]any
}

func compile(p Policy, operator bool) (r *rule, warnings []string, err error) {
	scope, known := scopes[p.ApplyTo]
	if !known {
		return nil, nil, fmt.Errorf("apply-to %q unrecognised; should be one of: "+
			"'queues', 'classic_queues', 'quorum_queues', 'streams', 'exchanges', or 'all'", p.ApplyTo)
	}
	r = &rule{name: p.Name, priority: p.Priority, governs: scope, definition: make(map[string]any, len(p.Definition))}
	if r.pattern, err = CompilePattern(p.Pattern); err != nil {
		return nil, nil, fmt.Errorf("pattern %.100q is not a valid regular expression: %w", p.Pattern, err)
	}
	if len(p.Definition) == 0 {
		return nil, nil, errors.New("no policy provided: the definition is empty")
	}
	var upstreamKeys, excluding []string
	for _, name := range slices.Sorted(maps.Keys(p.Definition)) {
		k, known := keys[name]
		if !known {
			return nil, nil, fmt.Errorf("%.100q is not among the recognised policy settings", name)
		} else if operator && k.merge == nil {
			return nil, nil, fmt.Errorf("%q is not among the recognised policy settings of an operator policy", name)
		}
		if r.definition[name], err = k.read(p.Definition[name]); err != nil {
			return nil, nil, fmt.Errorf("%s is not a valid %s: %w", show(p.Definition[name]), name, err)
		}
		if k.idle != "" {
			warnings = append(warnings, name+" has no effect: "+k.idle)
		}
		if r.governs &^= k.excludes; k.excludes&scope&^streams != 0 {
			excluding = append(excluding, name)
		}
		if strings.HasPrefix(name, FederationUpstream) {
			upstreamKeys = append(upstreamKeys, name)
		}
	}
	if r.definition[PublishRoutingKey] != nil && r.definition[PublishExchange] == nil {
		return nil, nil, fmt.Errorf("%s needs %s", PublishRoutingKey, PublishExchange)
	}
	if len(upstreamKeys) > 1 {
		return nil, nil, fmt.Errorf("cannot specify %s together", strings.Join(upstreamKeys, " and "))
	}
	if lost := scope &^ r.governs &^ streams &^ exchanges; lost != 0 {
		which := map[kinds]string{classicQueues: "classic", quorumQueues: "quorum", classicQueues | quorumQueues: "classic and quorum"}[lost]
		warnings = append(warnings, fmt.Sprintf("the whole policy passes over %s queues, as on RabbitMQ, because they do not support %s",
			which, strings.Join(excluding, " or ")))
	}
	return r, warnings, nil
}
