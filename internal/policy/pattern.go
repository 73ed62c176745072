package policy

import "github.com/weftmq/weft/internal/pcre"

// Pattern is what a policy matches names with.
type Pattern = pcre.Pattern

// CompilePattern reads the pattern of a policy, or of its federation-upstream-pattern.
func CompilePattern(pattern string) (*Pattern, error) { return pcre.Compile(pattern) }
