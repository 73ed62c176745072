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

// DeleteVHost is Edit.DeleteVHost.
func (c *Catalog) DeleteVHost(name string) error {
	return c.Update(func(e *Edit) error { return e.DeleteVHost(name) })
}

// Users is State.Users.
func (c *Catalog) Users() []User { return c.State().Users() }

// User is State.User.
func (c *Catalog) User(name string) (User, bool) { return c.State().User(name) }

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

// Policies is State.Policies.
func (c *Catalog) Policies() []Policy { return c.State().Policies() }

// Policy is State.Policy.
func (c *Catalog) Policy(vhost, name string) (Policy, bool) { return c.State().Policy(vhost, name) }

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

// DeleteOperatorPolicy is Edit.DeleteOperatorPolicy.
func (c *Catalog) DeleteOperatorPolicy(vhost, name string) error {
	return c.Update(func(e *Edit) error { return e.DeleteOperatorPolicy(vhost, name) })
}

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
