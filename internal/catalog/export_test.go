package catalog

// Changes that the product makes only as part of a larger Update.

func (c *Catalog) PutVHost(v VHost) (created bool, err error) {
	return c.put(func(e *Edit) (bool, error) { return e.PutVHost(v) })
}

func (c *Catalog) PutUser(u User) (created bool, err error) {
	return c.put(func(e *Edit) (bool, error) { return e.PutUser(u) })
}

func (c *Catalog) DeleteUser(name string) error {
	return c.Update(func(e *Edit) error { return e.DeleteUser(name) })
}

func (c *Catalog) PutTopicPermission(p TopicPermission) (created bool, err error) {
	return c.put(func(e *Edit) (bool, error) { return e.PutTopicPermission(p) })
}

func (c *Catalog) PutPolicy(p Policy) (created bool, err error) {
	return c.put(func(e *Edit) (bool, error) { return e.PutPolicy(p) })
}

func (c *Catalog) PutOperatorPolicy(p Policy) (created bool, err error) {
	return c.put(func(e *Edit) (bool, error) { return e.PutOperatorPolicy(p) })
}
