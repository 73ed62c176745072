package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/weftmq/weft/internal/cell"
)

const (
	// CellSecretVariable is the environment variable that holds a cell's secret, and outranks a file.
	CellSecretVariable = "WEFT_CELL_SECRET"
	// MaxCellNodes bounds the nodes of a cell.
	MaxCellNodes = cell.MaxNodes
	// HowToReplicate is the advice for a single broker whose file asks for more than one copy.
	HowToReplicate = "run three nodes as a cell, each with --cell NAME=HOST:PORT,... and --node NAME, and the same " + CellSecretVariable

	exampleNodes = "a=10.0.0.1:7400,b=10.0.0.2:7400,c=10.0.0.3:7400"
)

// Cell makes a broker one node of several that replicate one store.
type Cell struct {
	Node   string     // This node's name, which is among Nodes.
	Nodes  []CellNode // In the order of their names.
	Listen string     // The address to bind. Empty: this node's Address.
	TLS    *TLS       // Nil: the nodes know each other by Secret alone.

	Secret string
	// At most one of these names where the file takes Secret from.
	SecretVariable, SecretFile string
}

// CellNode is a node of a cell, and where the others reach it.
type CellNode struct{ Name, Address string }

// Clash reports why two nodes cannot be in one cell.
func (n CellNode) Clash(other CellNode) error {
	if strings.EqualFold(other.Name, n.Name) {
		return fmt.Errorf("two nodes are named %s", other.Name)
	} else if canonicalAddress(other.Address) == canonicalAddress(n.Address) {
		return fmt.Errorf("nodes %s and %s have the same address, %s", other.Name, n.Name, n.Address)
	}
	return nil
}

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

// BindAddress returns the address on which this node listens for the others.
func (c Cell) BindAddress() string { return cmp.Or(c.Listen, c.Addresses()[c.Node]) }

// Replaces judges an imported setting that keeps a second broker ready to take
// over. With no cell it is refused, and alone says how to do without.
func (c Cell) Replaces(alone string) (Verdict, string) {
	if !c.Enabled() {
		return Refused, "a single broker keeps one copy of its messages, and no other takes over; in its place " + HowToReplicate + "; or, to run one broker, " + alone
	}
	return Translated, "the cell replaces it: any node can take over, so give all the same settings; they share no store, and each needs a data directory of its own"
}

// Unshared returns a data directory of this node's own, for one that a file has several brokers share.
func (c Cell) Unshared(dir string) string {
	if !c.Enabled() {
		return dir
	}
	return dir + "-" + c.Node
}

var nodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// CheckNodeName reports why name cannot be that of a cell's node.
func CheckNodeName(name string) error {
	if !nodeName.MatchString(name) {
		return fmt.Errorf("%.80q is not a node's name, which has up to 63 letters, digits, dots, hyphens and underscores, and starts with a letter or digit", name)
	}
	return nil
}

// CheckNodeAddress reports why the other nodes could not dial address.
func CheckNodeAddress(address string) error {
	if err := CheckName(address); err != nil {
		return fmt.Errorf("the address %w", err)
	}
	host, port, err := SplitAddress(address)
	switch {
	case strings.ContainsAny(address, "@/"): // Not quoted: a URL may hold a password.
		return errors.New("the address must be HOST:PORT, not a URL")
	case err != nil || host == "" || port == 0 || strings.ContainsAny(host, ",=;") || strings.ContainsFunc(host, unicode.IsSpace):
		return fmt.Errorf(`%q is not HOST:PORT, like "10.0.0.1:7400" or "[fd00::1]:7400", with a port from 1 to 65535`, address)
	case everyInterface(host):
		return fmt.Errorf("%q cannot be dialled; list the address at which the others reach the node, and bind another with --cell-listen or cell.listen", address)
	}
	return nil
}

// ParseCellNodes reads NAME=HOST:PORT entries with commas between.
func ParseCellNodes(text string) (nodes []CellNode, err error) {
	for entry := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		name, address, found := strings.Cut(entry, "=")
		if !found || strings.Contains(address, "=") {
			return nil, fmt.Errorf("entry %d is not NAME=HOST:PORT; write the list like %s", len(nodes)+1, exampleNodes)
		}
		if nodes, err = addNode(nodes, CellNode{strings.TrimSpace(name), strings.TrimSpace(address)}); err != nil {
			return nil, err
		}
	}
	if nodes == nil {
		return nil, errors.New("lists no node; write the list like " + exampleNodes)
	}
	return nodes, nil
}

// addNode keeps the order of names. After an error the nodes are as they were.
func addNode(nodes []CellNode, node CellNode) ([]CellNode, error) {
	if err := CheckNodeName(node.Name); err != nil {
		return nodes, err
	}
	if err := CheckNodeAddress(node.Address); err != nil {
		return nodes, fmt.Errorf("node %s: %w", node.Name, err)
	}
	for _, other := range nodes {
		if err := node.Clash(other); err != nil {
			return nodes, err
		}
	}
	if len(nodes) == MaxCellNodes {
		return nodes, fmt.Errorf("a cell has at most %d nodes; three or five is usual", MaxCellNodes)
	}
	at, _ := slices.BinarySearchFunc(nodes, node, func(a, b CellNode) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Insert(nodes, at, node), nil
}

// canonicalAddress is the same for two spellings of one address.
func canonicalAddress(address string) string {
	host, port, _ := SplitAddress(address)
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.Unmap().String()
	}
	return fmt.Sprint(strings.ToLower(host), " ", port)
}
