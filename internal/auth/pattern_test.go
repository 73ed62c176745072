package auth_test

import (
	"testing"

	"github.com/weftmq/weft/internal/auth"
)

func TestAPermissionReadsItsPatternAsPCREDoes(t *testing.T) {
	for _, tc := range []struct{ pattern, allowed, denied string }{
		{`^app\_[[:digit:]]+$`, "app_12", "app_d]"},
		{`^(?!amq\.)app\_[[:digit:]]+$`, "app_12", "app_d]"},
		{`^\Qa.b\E`, "a.b", "axb"},
		{`^(?P<site>eu|us)\.`, "eu.x", "asia.x"},
	} {
		users, err := auth.New([]auth.UserSpec{{Name: "ann", Password: "pw", Permissions: map[string]auth.Permission{"/": {Write: tc.pattern}}}})
		if err != nil {
			t.Errorf("%s: %v", tc.pattern, err)
			continue
		}
		ann, _ := users.Lookup("ann")
		if access, _ := ann.Access("/"); !access.Allows(auth.Write, tc.allowed) || access.Allows(auth.Write, tc.denied) {
			t.Errorf("%s must allow %q and not %q", tc.pattern, tc.allowed, tc.denied)
		}
	}
}
