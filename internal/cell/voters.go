package cell

// Voters names the nodes that vote, and those of them that can be reached.
func (s Status) Voters() (all, reachable []string) {
	for _, n := range s.Nodes {
		if n.Role != "leader" && n.Role != "follower" {
			continue
		}
		if all = append(all, n.Name); n.Reachable {
			reachable = append(reachable, n.Name)
		}
	}
	return all, reachable
}
