package config

import "crypto/tls"

// Cell makes a broker one node of several that replicate one store.
type Cell struct {
	Node   string     // This node's name, which is among Nodes.
	Nodes  []CellNode // In the order of their names.
	Listen string     // The address to bind. Empty: this node's Address.
	Secret string
	TLS    *TLS // Nil: the nodes know each other by Secret alone.
}

// CellNode is a node of a cell, and where the others reach it.
type CellNode struct{ Name, Address string }

// Enabled reports whether the broker is a node of a cell.
func (c Cell) Enabled() bool { return len(c.Nodes) > 0 }

// Addresses returns each node's address by its name.
func (c Cell) Addresses() map[string]string {
	addresses := make(map[string]string, len(c.Nodes))
	for _, node := range c.Nodes {
		addresses[node.Name] = node.Address
	}
	return addresses
}

// PeerTLS returns this node's certificate and the authorities that must have
// signed the other nodes', or nil if the cell has no certificates.
func (c Cell) PeerTLS() (*tls.Config, error) {
	if c.TLS == nil {
		return nil, nil
	}
	return c.TLS.Client()
}
