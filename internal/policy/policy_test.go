package policy

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func parsed(t testing.TB, text string) (definition map[string]any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&definition); err != nil {
		t.Fatal(err)
	}
	return definition
}

func TestValidate(t *testing.T) {
	for _, tc := range []struct {
		name, pattern, applyTo, definition string
		operator                           bool
		refusal, warning                   string
	}{
		{name: "takes limits", definition: `{"max-length":0,"message-ttl":5,"overflow":"reject-publish"}`},
		{name: "takes a look-ahead", pattern: `^(?!amq\.).*`, definition: `{"federation-upstream-set":"all"}`},
		{name: "takes no delivery limit", applyTo: "quorum_queues", definition: `{"delivery-limit":-1}`},
		{name: "warns of mirroring", definition: `{"ha-mode":"all","federation-upstream":"u"}`, warning: "ha-mode has no effect"},
		{name: "warns of a lazy queue", applyTo: "classic_queues", definition: `{"queue-mode":"lazy"}`, warning: "queue-mode has no effect"},
		{name: "warns of queues passed over", applyTo: "queues", definition: `{"delivery-limit":3}`, warning: "passes over classic queues"},
		{name: "refuses nothing", definition: `{}`, refusal: "no policy provided"},
		{name: "refuses an unknown key", definition: `{"max-lenght":1}`, refusal: `"max-lenght" is not among`},
		{name: "refuses a number in quotes", definition: `{"max-length":"1"}`, refusal: `"1" is not a valid max-length`},
		{name: "refuses a fraction", definition: `{"message-ttl":1.5}`, refusal: "expected an integer"},
		{name: "refuses a huge number", definition: `{"message-ttl":99999999999999999999}`, refusal: "expected an integer"},
		{name: "refuses expiry at once", definition: `{"expires":0}`, refusal: "the least is 1"},
		{name: "refuses null", definition: `{"dead-letter-exchange":null}`, refusal: "expected a string"},
		{name: "refuses a long name", definition: `{"dead-letter-routing-key":"` + strings.Repeat("k", 256) + `"}`, refusal: "255 bytes"},
		{name: "refuses two upstreams", definition: `{"federation-upstream":"a","federation-upstream-set":"b"}`, refusal: "together"},
		{name: "refuses a bad upstream pattern", definition: `{"federation-upstream-pattern":"("}`, refusal: "federation-upstream-pattern"},
		{name: "refuses a bad pattern", pattern: "*", definition: `{"expires":1}`, refusal: "not a valid regular expression"},
		{name: "refuses a bad scope", applyTo: "queue", definition: `{"expires":1}`, refusal: "apply-to"},
		{name: "keeps operators to limits", operator: true, definition: `{"dead-letter-exchange":"x"}`, refusal: "operator policy"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			warnings, err := Validate(Policy{Pattern: tc.pattern, ApplyTo: tc.applyTo, Definition: parsed(t, tc.definition)}, tc.operator)
			if (err == nil) != (tc.refusal == "") || !strings.Contains(fmt.Sprint(err), tc.refusal) {
				t.Errorf("got the error %v, want %q", err, tc.refusal)
			}
			if (warnings == nil) != (tc.warning == "") || !strings.Contains(fmt.Sprint(warnings), tc.warning) {
				t.Errorf("got the warnings %q, want %q", warnings, tc.warning)
			}
		})
	}
}

func TestMatch(t *testing.T) {
	set, err := NewSet([]Policy{
		{Name: "rest", Pattern: `^(?!amq\.)`, Definition: parsed(t, `{"max-length":10,"overflow":"drop-head","expires":7}`)},
		{Name: "b", Pattern: "job", ApplyTo: "queues", Priority: 1, Definition: parsed(t, `{"max-length":2}`)},
		{Name: "a", Pattern: "job", ApplyTo: "queues", Priority: 1, Definition: map[string]any{"max-length": 1.0}},
		{Name: "retries", Pattern: "job", Priority: 2, ApplyTo: "queues", Definition: parsed(t, `{"delivery-limit":-1}`)},
	}, []Policy{
		{Name: "cap", Pattern: "capped$", ApplyTo: "classic_queues", Definition: parsed(t, `{"max-length":20,"expires":5,"overflow":"reject-publish"}`)},
		{Name: "few", Pattern: "capped$", ApplyTo: "quorum_queues", Definition: parsed(t, `{"delivery-limit":4}`)},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		name string
		kind Kind
		want string
	}{
		{"amq.topic", Exchange, "{  map[]}"},
		{"my-job", Exchange, "{rest  map[expires:7 max-length:10 overflow:drop-head]}"},
		{"my-job", ClassicQueue, "{a  map[max-length:1]}"},
		{"my-job", QuorumQueue, "{retries  map[delivery-limit:-1]}"},
		{"job-capped", QuorumQueue, "{retries few map[delivery-limit:4]}"},
		{"capped", ClassicQueue, "{rest cap map[expires:5 max-length:10 overflow:reject-publish]}"},
		{"amq.capped", QuorumQueue, "{ few map[delivery-limit:4]}"},
	} {
		if got := fmt.Sprint(set.Match(tc.name, tc.kind)); got != tc.want {
			t.Errorf("%s of kind %d: got %s, want %s", tc.name, tc.kind, got, tc.want)
		}
	}
}

func TestAPatternThatBacktracksForEverDoesNotMatch(t *testing.T) {
	p, err := CompilePattern(`^(?!b)(a+)+$`)
	if err != nil || !p.Matches("aaa") || p.Matches(strings.Repeat("a", 200)+"!") {
		t.Errorf("wrong answers, or the error %v", err)
	}
}

func FuzzPolicy(f *testing.F) {
	f.Add(`^(?!amq\.)`, `{"max-length":1,"ha-params":[1]}`, "q")
	f.Add(`[[:alpha:]]+`, `{"delivery-limit":-1,"overflow":"drop-head"}`, "")
	f.Fuzz(func(t *testing.T, pattern, definition, name string) {
		p := Policy{Name: "p", Pattern: pattern}
		if json.Unmarshal([]byte(definition), &p.Definition) != nil {
			return
		}
		_, refusal := Validate(p, true)
		set, err := NewSet([]Policy{p}, []Policy{p})
		if (refusal == nil) != (err == nil) {
			t.Fatalf("Validate says %v, and NewSet %v", refusal, err)
		}
		if got := set.Match(name, QuorumQueue); got.Policy != "" && len(got.Definition) != len(p.Definition) {
			t.Fatalf("%v merged with itself is %v", p.Definition, got.Definition)
		}
	})
}
