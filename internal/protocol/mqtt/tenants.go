package mqtt

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"sync"
)

// The global parameters by which RabbitMQ's users choose a client's virtual host.
const (
	portsParameter        = "mqtt_port_to_vhost_mapping"
	certificatesParameter = "mqtt_default_vhosts"
)

// vhostMap is such a parameter, which is parsed again only when it changes.
type vhostMap struct {
	mu     sync.Mutex
	text   []byte
	vhosts map[string]string
}

// lookUp returns "" if the key has no virtual host.
func (m *vhostMap) lookUp(opts *Options, parameter, key string) (string, error) {
	text := opts.Parameter(parameter)
	if text == nil {
		return "", nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !bytes.Equal(text, m.text) {
		var vhosts map[string]string
		if err := json.Unmarshal(text, &vhosts); err != nil {
			return "", fmt.Errorf("the global parameter %s must be an object whose values name virtual hosts: %w", parameter, err)
		}
		m.text, m.vhosts = text, vhosts
	}
	return m.vhosts[key], nil
}

// mappedVHost returns the virtual host of a certificate's user, or else of the port, or "".
func (c *conn) mappedVHost(certified string) (vhost string, err error) {
	s := c.server
	if certified != "" {
		if vhost, err = s.byCertificate.lookUp(&s.opts, certificatesParameter, certified); vhost != "" || err != nil {
			return vhost, err
		}
	}
	_, port, _ := net.SplitHostPort(c.socket.LocalAddr().String())
	return s.byPort.lookUp(&s.opts, portsParameter, port)
}
