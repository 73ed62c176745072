package catalog

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/weftmq/weft/internal/auth"
)

// kind is a sort of row. Its number is stored.
type kind uint8

const (
	vhostRow kind = iota
	userRow
	permissionRow
	topicRow
	policyRow
	operatorPolicyRow
	parameterRow
	globalRow
	noteRow
	kinds
)

// key names a row within its kind. Owner is a permission's user or a parameter's component.
type key struct{ vhost, owner, name string }

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.vhost, other.vhost), cmp.Compare(k.owner, other.owner), cmp.Compare(k.name, other.name))
}

// account is a user's row.
type account struct {
	User
	// Everywhere grants everything in each virtual host that has no permission for the user.
	Everywhere bool `json:"everywhere,omitempty"`
}

// State is the catalog at one moment. Its lists are sorted by virtual host and
// name. What it returns shares memory with it, and must not be changed.
type State struct {
	rows [kinds]map[key]any
	// configured holds the users who belong to the configuration, and fixed its virtual hosts.
	configured map[string]auth.UserSpec
	fixed      []string
	// The initial users and virtual hosts, and those of their rows that were never stored.
	initial       []auth.UserSpec
	initialVHosts []string
	queueType     string // For the virtual hosts that have no default of their own.
	unstored      map[rowID]bool
}

func get[T any](s *State, k kind, at key) (T, bool) {
	row, ok := s.rows[k][at].(T)
	return row, ok
}

func list[T any](s *State, k kind) []T {
	keys := make([]key, 0, len(s.rows[k]))
	for at := range s.rows[k] {
		keys = append(keys, at)
	}
	slices.SortFunc(keys, key.compare)
	rows := make([]T, len(keys))
	for i, at := range keys {
		rows[i] = s.rows[k][at].(T)
	}
	return rows
}

// VHosts returns every virtual host.
func (s *State) VHosts() []VHost { return list[VHost](s, vhostRow) }

// VHost returns one virtual host.
func (s *State) VHost(name string) (VHost, bool) { return get[VHost](s, vhostRow, key{vhost: name}) }

// QueueType returns the type of a queue in vhost that names none.
func (s *State) QueueType(vhost string) string {
	v, _ := s.VHost(vhost)
	return cmp.Or(v.DefaultQueueType, s.queueType, "classic")
}

// Users returns every user who has a name to log in with.
func (s *State) Users() []User {
	users := make([]User, 0, len(s.rows[userRow]))
	for _, a := range list[account](s, userRow) {
		users = append(users, a.User)
	}
	return users
}

// User returns one user.
func (s *State) User(name string) (User, bool) {
	a, ok := s.account(name)
	return a.User, ok
}

func (s *State) account(name string) (account, bool) {
	return get[account](s, userRow, key{owner: name})
}

// Configured reports whether a user belongs to the configuration file, and so cannot be changed here.
func (s *State) Configured(user string) bool {
	_, ok := s.configured[user]
	return ok
}

func everything(vhost, user string) Permission {
	return Permission{VHost: vhost, User: user, Configure: ".*", Write: ".*", Read: ".*"}
}

// Permissions returns every permission. A user who may do anything anywhere has one for each virtual host.
func (s *State) Permissions() []Permission {
	all := list[Permission](s, permissionRow)
	for at, row := range s.rows[userRow] {
		if !row.(account).Everywhere {
			continue
		}
		for v := range s.rows[vhostRow] {
			if s.rows[permissionRow][key{vhost: v.vhost, owner: at.owner}] == nil {
				all = append(all, everything(v.vhost, at.owner))
			}
		}
	}
	slices.SortFunc(all, func(a, b Permission) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.User, b.User)) })
	return all
}

// Permission returns a user's rights in a virtual host.
func (s *State) Permission(vhost, user string) (Permission, bool) {
	if p, ok := get[Permission](s, permissionRow, key{vhost: vhost, owner: user}); ok {
		return p, true
	}
	a, _ := s.account(user)
	if _, ok := s.VHost(vhost); ok && a.Everywhere {
		return everything(vhost, user), true
	}
	return Permission{}, false
}

// TopicPermissions returns every topic permission.
func (s *State) TopicPermissions() []TopicPermission { return list[TopicPermission](s, topicRow) }

// Policies returns every policy.
func (s *State) Policies() []Policy { return list[Policy](s, policyRow) }

// Policy returns one policy.
func (s *State) Policy(vhost, name string) (Policy, bool) {
	return get[Policy](s, policyRow, key{vhost: vhost, name: name})
}

// OperatorPolicies returns every operator policy.
func (s *State) OperatorPolicies() []Policy { return list[Policy](s, operatorPolicyRow) }

// OperatorPolicy returns one operator policy.
func (s *State) OperatorPolicy(vhost, name string) (Policy, bool) {
	return get[Policy](s, operatorPolicyRow, key{vhost: vhost, name: name})
}

// Parameters returns every parameter. Limits and operator policies are not among them.
func (s *State) Parameters() []Parameter { return list[Parameter](s, parameterRow) }

// Parameter returns one parameter.
func (s *State) Parameter(vhost, component, name string) (Parameter, bool) {
	return get[Parameter](s, parameterRow, key{vhost, component, name})
}

// GlobalParameters returns every global parameter.
func (s *State) GlobalParameters() []GlobalParameter { return list[GlobalParameter](s, globalRow) }

// GlobalParameter returns one global parameter.
func (s *State) GlobalParameter(name string) (GlobalParameter, bool) {
	return get[GlobalParameter](s, globalRow, key{name: name})
}

// ClusterName returns the global parameter cluster_name, or "".
func (s *State) ClusterName() (name string) {
	if p, ok := s.GlobalParameter(ClusterNameParameter); ok {
		_ = json.Unmarshal(p.Value, &name) // It was checked when it was put.
	}
	return name
}

// Note returns what Edit.PutNote stored under name, or "".
func (s *State) Note(name string) string {
	text, _ := get[string](s, noteRow, key{name: name})
	return text
}
