package catalog

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/policy"
)

// The names of a virtual host's limits. A user's are auth.MaxConnections and auth.MaxChannels.
const (
	MaxConnections = "max-connections"
	MaxQueues      = "max-queues"
)

// The components under which RabbitMQ keeps limits and operator policies among its parameters.
const (
	LimitsComponent         = "vhost-limits"
	OperatorPolicyComponent = "operator_policy"
)

// ClusterNameParameter is the global parameter that names the site.
const ClusterNameParameter = "cluster_name"

// VHost describes a virtual host.
type VHost struct {
	Name             string         `json:"name"`
	Description      string         `json:"description,omitempty"`
	Tags             []string       `json:"tags,omitempty"`
	DefaultQueueType string         `json:"default_queue_type,omitempty"` // Empty: the broker's.
	Limits           map[string]int `json:"limits,omitempty"`             // A negative one is no limit.
	Protected        bool           `json:"protected_from_deletion,omitempty"`
}

// User describes someone who may log in.
type User struct {
	Name string `json:"name"`
	// PasswordHash comes from auth.Hash or from RabbitMQ. If it is empty, no password admits the user.
	PasswordHash string         `json:"password_hash"`
	ScramKeys    string         `json:"scram_keys,omitempty"`  // Of the same password, if Weft was given it.
	SigningKey   string         `json:"signing_key,omitempty"` // Likewise, but only for a user with auth.TagRocketMQ.
	Tags         []string       `json:"tags,omitempty"`
	Limits       map[string]int `json:"limits,omitempty"` // A negative one is no limit.
}

// SetPassword sets all that is kept of a password.
func (u *User) SetPassword(password string) {
	u.PasswordHash, u.ScramKeys, u.SigningKey = auth.Hash(password), auth.ScramKeys(password), auth.SigningKey(password)
}

// Permission gives a user rights in a virtual host. See auth.Permission.
type Permission struct {
	User      string `json:"user"`
	VHost     string `json:"vhost"`
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// TopicPermission narrows a user's routing keys on one exchange. See auth.TopicPermission.
type TopicPermission struct {
	User     string `json:"user"`
	VHost    string `json:"vhost"`
	Exchange string `json:"exchange"`
	Write    string `json:"write"`
	Read     string `json:"read"`
}

// Parameter is a setting of a component, such as a federation upstream. Its value may hold passwords.
type Parameter struct {
	VHost     string          `json:"vhost"`
	Component string          `json:"component"`
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value"`
}

// GlobalParameter is a setting of the whole broker.
type GlobalParameter struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

// Policy is a policy or an operator policy.
type Policy = policy.Policy

// ErrNotFound reports the deletion of something that does not exist.
var ErrNotFound = errors.New("not found")

// Invalid reports a change that is refused for what it says.
type Invalid struct{ Reason string } //nolint:errname // It reads as an adjective where it is used.

func (e *Invalid) Error() string { return e.Reason }

func invalid(format string, args ...any) error { return &Invalid{Reason: fmt.Sprintf(format, args...)} }
