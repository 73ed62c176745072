package transport

// Full reports whether the listener would refuse a connection for its limit.
func (l *Listener) Full() bool { return l.open.Load() >= int64(l.opts.MaxConnections) }
