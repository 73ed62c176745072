//go:build !linux

package transport

import "net"

type watcher struct{}

func openWatcher(func(Ticket)) (*watcher, error) { return nil, nil }

func (*watcher) watch(*net.TCPConn, Ticket) bool { return false }
func (*watcher) close()                          {}
