package destination

import (
	"fmt"
	"strings"
	"testing"
)

func TestOneSendIsForwardedOnlySoOften(t *testing.T) {
	fan := func(from, to string, count int) Composite {
		rule := Composite{Address: at(from)}
		for i := range count {
			rule.ForwardTo = append(rule.ForwardTo, Forward{Address: at(fmt.Sprint(to, ".", i))})
		}
		return rule
	}
	run(t, Rules{Composites: []Composite{fan("in", "middle", 64), fan("middle.*", "out", 64)}}, func(r *rig) {
		err := r.connect().trySend("in", named("m"))
		if r.refuses(err, ErrInvalid); !strings.Contains(err.Error(), "limit of 4096 destinations") {
			t.Errorf("the refusal does not name the limit: %v", err)
		}
	})
}

func TestACronEntryIsBounded(t *testing.T) {
	run(t, Rules{}, func(r *rig) {
		minutes := func(bytes int) Timing { return Timing{Cron: strings.Repeat("1,", (bytes-10)/2) + "10 * * * *"} }
		r.must(r.host.Schedule(named("m"), minutes(MaxCronBytes)))
		r.refuses(r.host.Schedule(named("m"), minutes(MaxCronBytes+2)), ErrSchedule)
	})
}
