package catalog

import "github.com/weftmq/weft/internal/auth"

// Each method here reads the present State, or is an Update of one change.

func (c *Catalog) put(put func(*Edit) (bool, error)) (created bool, err error) {
	err = c.Update(func(e *Edit) (err error) {
		created, err = put(e)
		return err
	})
	return created && err == nil, err
}

// VHosts is State.VHosts.
func (c *Catalog) VHosts() []VHost { return c.State().VHosts() }

// VHost is State.VHost.
func (c *Catalog) VHost(name string) (VHost, bool) { return c.State().VHost(name) }

// PutVHost is Edit.PutVHost.
func (c *Catalog) PutVHost(v VHost) (created bool, err error) {
	return c.put(func(e *Edit) (bool, error) { return e.PutVHost(v) })
}

// DeleteVHost is Edit.DeleteVHost.
func (c *Catalog) DeleteVHost(name string) error {
	return c.Update(func(e *Edit) error { return e.DeleteVHost(name) })
}

// Users is State.Users.
func (c *Catalog) Users() []User { return c.State().Users() }

// User is State.User.
func (c *Catalog) User(name string) (User, bool) { return c.State().User(name) }

// PutUser is Edit.PutUser.
func (c *Catalog) PutUser(u User) (created bool, err error) {
	return c.put(func(e *Edit) (bool, error) { return e.PutUser(u) })
}

// DeleteUser is Edit.DeleteUser.
func (c *Catalog) DeleteUser(name string) error {
	return c.Update(func(e *Edit) error { return e.DeleteUser(name) })
}

// Permissions is State.Permissions.
func (c *Catalog) Permissions() []Permission { return c.State().Permissions() }

// Permission is State.Permission.
func (c *Catalog) Permission(vhost, user string) (Permission, bool) {
	return c.State().Permission(vhost, user)
}

// PutPermission is Edit.PutPermission.
func (c *Catalog) PutPermission(p Permission) (created bool, err error) {
	return c.put(func(e *Edit) (bool, error) { return e.PutPermission(p) })
}

// DeletePermission is Edit.DeletePermission.
func (c *Catalog) DeletePermission(vhost, user string) error {
	return c.Update(func(e *Edit) error { return e.DeletePermission(vhost, user) })
}

// TopicPermissions is State.TopicPermissions.
func (c *Catalog) TopicPermissions() []TopicPermission { return c.State().TopicPermissions() }

// TopicPermission is State.TopicPermission.
func (c *Catalog) TopicPermission(vhost, user, exchange string) (TopicPermission, bool) {
	return c.State().TopicPermission(vhost, user, exchange)
}

// PutTopicPermission is Edit.PutTopicPermission.
func (c *Catalog) PutTopicPermission(p TopicPermission) (created bool, err error) {
	return c.put(func(e *Edit) (bool, error) { return e.PutTopicPermission(p) })
}

// DeleteTopicPermission is Edit.DeleteTopicPermission.
func (c *Catalog) DeleteTopicPermission(vhost, user, exchange string) error {
	return c.Update(func(e *Edit) error { return e.DeleteTopicPermission(vhost, user, exchange) })
}

// Policies is State.Policies.
func (c *Catalog) Policies() []Policy { return c.State().Policies() }

// Policy is State.Policy.
func (c *Catalog) Policy(vhost, name string) (Policy, bool) { return c.State().Policy(vhost, name) }

// PutPolicy is Edit.PutPolicy.
func (c *Catalog) PutPolicy(p Policy) (created bool, err error) {
	return c.put(func(e *Edit) (bool, error) { return e.PutPolicy(p) })
}

// DeletePolicy is Edit.DeletePolicy.
func (c *Catalog) DeletePolicy(vhost, name string) error {
	return c.Update(func(e *Edit) error { return e.DeletePolicy(vhost, name) })
}

// OperatorPolicies is State.OperatorPolicies.
func (c *Catalog) OperatorPolicies() []Policy { return c.State().OperatorPolicies() }

// OperatorPolicy is State.OperatorPolicy.
func (c *Catalog) OperatorPolicy(vhost, name string) (Policy, bool) {
	return c.State().OperatorPolicy(vhost, name)
}

// PutOperatorPolicy is Edit.PutOperatorPolicy.
func (c *Catalog) PutOperatorPolicy(p Policy) (created bool, err error) {
	return c.put(func(e *Edit) (bool, error) { return e.PutOperatorPolicy(p) })
}

// DeleteOperatorPolicy is Edit.DeleteOperatorPolicy.
func (c *Catalog) DeleteOperatorPolicy(vhost, name string) error {
	return c.Update(func(e *Edit) error { return e.DeleteOperatorPolicy(vhost, name) })
}

// Parameters is State.Parameters.
func (c *Catalog) Parameters() []Parameter { return c.State().Parameters() }

// Parameter is State.Parameter.
func (c *Catalog) Parameter(vhost, component, name string) (Parameter, bool) {
	return c.State().Parameter(vhost, component, name)
}

// PutParameter is Edit.PutParameter.
func (c *Catalog) PutParameter(p Parameter, by *auth.User) (created bool, err error) {
	return c.put(func(e *Edit) (bool, error) { return e.PutParameter(p, by) })
}

// DeleteParameter is Edit.DeleteParameter.
func (c *Catalog) DeleteParameter(vhost, component, name string) error {
	return c.Update(func(e *Edit) error { return e.DeleteParameter(vhost, component, name) })
}

// GlobalParameters is State.GlobalParameters.
func (c *Catalog) GlobalParameters() []GlobalParameter { return c.State().GlobalParameters() }

// GlobalParameter is State.GlobalParameter.
func (c *Catalog) GlobalParameter(name string) (GlobalParameter, bool) {
	return c.State().GlobalParameter(name)
}

// PutGlobalParameter is Edit.PutGlobalParameter.
func (c *Catalog) PutGlobalParameter(p GlobalParameter) (created bool, err error) {
	return c.put(func(e *Edit) (bool, error) { return e.PutGlobalParameter(p) })
}

// DeleteGlobalParameter is Edit.DeleteGlobalParameter.
func (c *Catalog) DeleteGlobalParameter(name string) error {
	return c.Update(func(e *Edit) error { return e.DeleteGlobalParameter(name) })
}
