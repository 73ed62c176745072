package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/policy"
)

// Components holds, for each component, the check of its parameters. By is who
// sets the parameter, or nil for the broker itself.
type Components = map[string]func(p Parameter, by *auth.User) error

// PutPolicy creates or replaces a policy.
func (e *Edit) PutPolicy(p Policy) (created bool, err error) { return e.putPolicy(policyRow, p) }

// PutOperatorPolicy creates or replaces an operator policy.
func (e *Edit) PutOperatorPolicy(p Policy) (created bool, err error) {
	return e.putPolicy(operatorPolicyRow, p)
}

func (e *Edit) putPolicy(k kind, p Policy) (created bool, err error) {
	if err := cmp.Or(checkName("the policy's name", p.Name), e.needVHost(p.VHost)); err != nil {
		return false, err
	}
	warnings, err := policy.Validate(p, k == operatorPolicyRow)
	if err != nil {
		return false, invalid("%v", err)
	}
	// Through JSON, so that the definition is the catalog's own, and the same as after a restart.
	text, err := json.Marshal(p.Definition)
	if err == nil {
		_, err = checkValue(text)
	}
	if p.Definition = nil; err == nil {
		err = unmarshal(text, &p.Definition)
	}
	if err != nil {
		return false, invalid("the definition: %v", err)
	}
	p.ApplyTo = cmp.Or(p.ApplyTo, "all")
	e.warnings = append(e.warnings, warnings...)
	return e.put(k, key{vhost: p.VHost, name: p.Name}, p), nil
}

// DeletePolicy removes a policy.
func (e *Edit) DeletePolicy(vhost, name string) error {
	return e.remove(policyRow, key{vhost: vhost, name: name})
}

// DeleteOperatorPolicy removes an operator policy.
func (e *Edit) DeleteOperatorPolicy(vhost, name string) error {
	return e.remove(operatorPolicyRow, key{vhost: vhost, name: name})
}

// PutParameter creates or replaces a parameter on behalf of by, which may be
// nil. Only an administrator may set limits and operator policies this way.
func (e *Edit) PutParameter(p Parameter, by *auth.User) (created bool, err error) {
	if err := cmp.Or(checkName("the parameter's name", p.Name), e.needVHost(p.VHost)); err != nil {
		return false, err
	}
	if p.Value, err = checkValue(p.Value); err != nil {
		return false, err
	}
	check := e.components[p.Component]
	switch builtIn := p.Component == LimitsComponent || p.Component == OperatorPolicyComponent; {
	case builtIn && by != nil && !by.HasTag(auth.TagAdministrator):
		return false, invalid("only an administrator may set %s", p.Component)
	case p.Component == LimitsComponent:
		return e.putLimits(p)
	case p.Component == OperatorPolicyComponent:
		return e.putOperatorParameter(p)
	case check == nil:
		known := append(slices.Sorted(maps.Keys(e.components)), OperatorPolicyComponent, LimitsComponent)
		return false, invalid("the component %q is not among %s", p.Component, strings.Join(known, ", "))
	}
	if err := check(p, by); err != nil {
		return false, invalid("%v", err)
	}
	return e.put(parameterRow, key{p.VHost, p.Component, p.Name}, p), nil
}

func (e *Edit) putLimits(p Parameter) (created bool, err error) {
	v, _ := e.VHost(p.VHost)
	created, v.Limits = len(v.Limits) == 0, nil
	if json.Unmarshal(p.Value, &v.Limits) != nil && string(p.Value) != "[]" {
		return false, invalid("the value must be an object of whole numbers, such as {%q: 100}", MaxQueues)
	}
	_, err = e.PutVHost(v)
	return created, err
}

// OperatorValue is an operator policy as the value of a parameter.
type OperatorValue struct {
	Pattern    *string        `json:"pattern"`
	ApplyTo    string         `json:"apply-to"`
	Priority   int            `json:"priority"`
	Definition map[string]any `json:"definition"`
}

func (e *Edit) putOperatorParameter(p Parameter) (created bool, err error) {
	var v OperatorValue
	if unmarshal(p.Value, &v) != nil || v.Pattern == nil {
		return false, invalid("the value must be an object with a pattern, a definition, and perhaps apply-to and a priority")
	}
	return e.PutOperatorPolicy(Policy{VHost: p.VHost, Name: p.Name, Pattern: *v.Pattern, ApplyTo: v.ApplyTo, Priority: v.Priority, Definition: v.Definition})
}

// DeleteParameter removes a parameter.
func (e *Edit) DeleteParameter(vhost, component, name string) error {
	return e.remove(parameterRow, key{vhost, component, name})
}

// PutGlobalParameter creates or replaces a global parameter.
func (e *Edit) PutGlobalParameter(p GlobalParameter) (created bool, err error) {
	if err := checkName("the parameter's name", p.Name); err != nil {
		return false, err
	}
	if p.Value, err = checkValue(p.Value); err != nil {
		return false, err
	}
	if p.Name == ClusterNameParameter {
		var name string
		if json.Unmarshal(p.Value, &name) != nil {
			return false, invalid("the cluster's name must be a string")
		}
		if err := checkName("the cluster's name", name); err != nil {
			return false, err
		}
	}
	return e.put(globalRow, key{name: p.Name}, p), nil
}

// DeleteGlobalParameter removes a global parameter.
func (e *Edit) DeleteGlobalParameter(name string) error { return e.remove(globalRow, key{name: name}) }

// checkValue returns a compact copy of a value.
func checkValue(value json.RawMessage) (json.RawMessage, error) {
	if len(value) > MaxValueBytes {
		return nil, invalid("the value has %d bytes, and the limit is %d", len(value), MaxValueBytes)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, value); err != nil {
		return nil, invalid("the value is missing, or is not JSON")
	}
	return compact.Bytes(), nil
}
