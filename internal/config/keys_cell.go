package config

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// A secret is refused below leastSecretLength characters, and warned of below
	// soundSecretLength if other machines can try it.
	leastSecretLength = 6
	soundSecretLength = 16
)

// CheckCellListen reports why a node cannot listen for the others at address.
func CheckCellListen(address string) error {
	if _, port, err := SplitAddress(address); err == nil && port == 0 {
		return errors.New("needs a fixed port, since the other nodes dial it")
	}
	return CheckListenAddress(address)
}

// readCell reads [cell]. What c holds already comes from the flags, which outrank the file.
func readCell(t *table, c *Cell) {
	before := len(t.doc.Refusals())
	if nodes := readCellNodes(t); c.Nodes == nil {
		if c.Nodes = nodes; !t.has("nodes") {
			t.problem("nodes", "is missing; write it like { a = \"10.0.0.1:7400\", b = \"10.0.0.2:7400\", c = \"10.0.0.3:7400\" }, or give --cell")
		}
	}
	c.Node = cmp.Or(c.Node, t.text("node", CheckNodeName))
	c.Listen = cmp.Or(c.Listen, t.text("listen", CheckCellListen))
	c.Secret = t.secret("secret")
	c.SecretVariable, c.SecretFile = t.text("secret_env", nil), absolute(t.path("secret_file"))
	secretKey := secretKeys("secret")[max(0, slices.IndexFunc(secretKeys("secret"), t.has))]
	t.table("tls", func(t *table) { c.TLS = new(readCellTLS(t)) })
	if t.doc.cellSettled = true; len(t.doc.Refusals()) > before {
		return // The rest would only follow from those.
	}
	c.settle(func(key string, verdict Verdict, reason string) {
		if key == "secret" {
			key = secretKey
		}
		t.note(key, verdict, reason)
	})
}

// readCellNodes takes a table of names and addresses, or the text of --cell.
func readCellNodes(t *table) (nodes []CellNode) {
	if _, isTable := t.values["nodes"].(map[string]any); isTable {
		t.table("nodes", func(t *table) { nodes = readNodeTable(t) })
		return nodes
	}
	t.refuseEmpty("nodes")
	if entries := t.texts("nodes", nil); entries != nil {
		var err error
		if nodes, err = ParseCellNodes(strings.Join(entries, ",")); err != nil {
			t.problem("nodes", "%v", err)
		}
	}
	return nodes
}

var cellKeys = append(secretKeys("secret"), "node", "listen")

func readNodeTable(t *table) (nodes []CellNode) {
	if len(t.values) == 0 {
		t.problem("", "lists no node")
	}
	for _, name := range t.keys() {
		value, _ := t.get(name)
		if slices.Contains(cellKeys, name) { // The secret must not be quoted as a bad address.
			t.problem(name, "is a key of [cell], so it belongs above [cell.nodes]")
		} else if _, dotted := value.(map[string]any); dotted {
			t.problem(name, `must be "HOST:PORT"; a name with a dot goes in quotes`)
		} else if address := t.text(name, nil); address != "" {
			var err error
			if nodes, err = addNode(nodes, CellNode{name, address}); err != nil {
				t.problem(name, "%v", err)
			}
		}
	}
	return nodes
}

func readCellTLS(t *table) TLS {
	if !t.has("keystore") && !t.has("cert") && !t.has("key") {
		t.problem("", "needs cert and key, or keystore; with no [cell.tls] the nodes use TLS all the same, and know each other by the secret")
	} else if !t.has("ca") && !t.has("truststore") {
		t.problem("", "needs ca or truststore, to say who has signed the other nodes' certificates")
	}
	for _, key := range []string{"min_version", "cipher_suites"} {
		if t.has(key) && t.values[key] != "1.3" {
			t.problem(key, "has no effect, since a cell always uses TLS 1.3")
		}
	}
	tls := readLinkTLS(t)
	if certificates, _, err := tls.parse(); err == nil && certificates != nil && !servesBothEnds(certificates[0].Leaf) {
		t.problem("", "a node dials and is dialled, so its certificate's extended key usage must allow both clientAuth and serverAuth")
	}
	return tls
}

func servesBothEnds(certificate *x509.Certificate) bool {
	uses := certificate.ExtKeyUsage
	return len(uses) == 0 || slices.Contains(uses, x509.ExtKeyUsageAny) ||
		slices.Contains(uses, x509.ExtKeyUsageClientAuth) && slices.Contains(uses, x509.ExtKeyUsageServerAuth)
}

// SettleCell completes and checks a cell that only flags describe, and any cell
// against the listeners. Call it once every port is final.
func (r *Report) SettleCell() {
	c := &r.Config.Cell
	note := func(source string, verdict Verdict, reason string) {
		r.Findings = append(r.Findings, Finding{File: source, Verdict: verdict, Reason: reason})
	}
	switch {
	case r.cellSettled:
	case c.Enabled():
		c.settle(func(key string, verdict Verdict, reason string) {
			note(map[string]string{"nodes": "--cell", "node": "--node", "secret": "--cell"}[key], verdict, reason)
		})
	case c.Node != "":
		note("--node", Refused, "needs --cell, or a [cell] in a weft.toml")
	case c.Listen != "":
		note("--cell-listen", Refused, "needs --cell, or a [cell] in a weft.toml")
	}
	listeners := append(r.Config.AllListeners(), Listener{Name: "http", Address: r.Config.Listen.HTTP})
	if err := (Listener{Address: c.BindAddress()}).Clash(listeners); c.Enabled() && err != nil {
		note("the cell's address "+c.BindAddress(), Refused, err.Error()+"; the nodes need a port of their own")
	}
}

// settle takes the secret from the environment, and tells note what is amiss
// with the key nodes, node or secret.
func (c *Cell) settle(note func(key string, verdict Verdict, reason string)) {
	c.Secret = strings.TrimSpace(c.Secret)
	if given := strings.TrimSpace(os.Getenv(CellSecretVariable)); given != "" {
		if c.Secret != "" && c.Secret != given {
			note("secret", Translated, CellSecretVariable+" holds another secret, and outranks it")
		}
		c.Secret = given
	}
	var names, near []string
	for _, node := range c.Nodes {
		if names = append(names, node.Name); !Exposed(node.Address) {
			near = append(near, node.Name)
		}
	}
	switch length := utf8.RuneCountInString(c.Secret); {
	case c.Secret == "":
		note("secret", Refused, "the cell has no secret; give every node the same in "+CellSecretVariable+", or with secret_file in [cell]")
	case length < leastSecretLength:
		note("secret", Refused, fmt.Sprintf("the cell's secret has fewer than %d characters, and whoever guesses it has all the data; use %d or more, at random", leastSecretLength, soundSecretLength))
	case length < soundSecretLength && (len(near) < len(names) || c.Listen != "" && Exposed(c.Listen)):
		note("secret", Risky, fmt.Sprintf("the cell's secret is short, and whoever guesses it has all the data; use %d characters or more, at random", soundSecretLength))
	}
	if c.Node == "" {
		note("node", Refused, "say with --node which node this is: one of "+strings.Join(names, ", "))
	} else if !slices.Contains(names, c.Node) {
		note("node", Refused, fmt.Sprintf("%q is not among the cell's nodes: %s", c.Node, strings.Join(names, ", ")))
	}
	if len(near) > 0 && len(near) < len(names) {
		note("nodes", Risky, "nodes on other machines cannot reach the loopback address of "+strings.Join(near, ", "))
	}
	switch size := len(names); {
	case size == 1:
		note("nodes", Risky, "a cell of one node keeps one copy, and stops with that node; three or five is usual")
	case size == 2:
		note("nodes", Risky, "a cell of two nodes stops when either does; three or five is usual")
	case size%2 == 0:
		note("nodes", Risky, fmt.Sprintf("a cell of %d nodes outlasts no more failures than one of %d; that is fine while a node is being added or replaced", size, size-1))
	}
}

func (w *writer) cell(c Cell) {
	if !c.Enabled() {
		return
	}
	w.table("[cell]")
	w.text("node", c.Node)
	w.value("nodes", c.Addresses())
	w.text("listen", c.Listen)
	w.text("secret_env", c.SecretVariable)
	w.text("secret_file", c.SecretFile)
	if c.SecretVariable == "" && c.SecretFile == "" {
		w.out.WriteString("# The secret is not written here: give it in " + CellSecretVariable + ", or add secret_file.\n")
	}
	if c.TLS != nil {
		w.tls("[cell.tls]", *c.TLS, "")
	}
}
