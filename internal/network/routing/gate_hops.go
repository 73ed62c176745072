package routing

// PermitsAfter reports whether the link may be the next of a path that has this many already.
func (g Gate) PermitsAfter(hops int) bool { return g.policy.MaxHops == 0 || hops < g.policy.MaxHops }
