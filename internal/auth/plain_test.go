package auth

import "testing"

func TestSplitPlain(t *testing.T) {
	for _, tc := range []struct {
		name, token string
		want        [3]string
		ok          bool
	}{
		{"takes three fields", "bob\x00ann\x00secret", [3]string{"bob", "ann", "secret"}, true},
		{"takes empty ones", "\x00\x00", [3]string{}, true},
		{"refuses two", "\x00ann", [3]string{"", "ann", ""}, false},
		{"refuses four, and keeps the password whole", "\x00ann\x00se\x00cret", [3]string{"", "ann", "se\x00cret"}, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			actsAs, name, password, ok := SplitPlain(tc.token)
			if got := [3]string{actsAs, name, password}; got != tc.want || ok != tc.ok {
				t.Errorf("SplitPlain(%q) = %q, %v; want %q, %v", tc.token, got, ok, tc.want, tc.ok)
			}
		})
	}
}
