package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/testcert"
)

const (
	cellSecret = "hunter2 hunter2 hunter2"
	nodesLine  = `nodes = { a = "one:1", b = "10.0.0.2:1", c = "[fd00::3]:1" }`
	secretLine = `secret = "` + cellSecret + `"`
	threeNodes = "[cell]\nnode = \"a\"\n" + nodesLine + "\n" + secretLine + "\n"
)

var three = []CellNode{{"a", "one:1"}, {"b", "10.0.0.2:1"}, {"c", "[fd00::3]:1"}}

func TestParseCellNodes(t *testing.T) {
	if got, err := ParseCellNodes(" c = [fd00::3]:1,a=one:1 ,\n b=10.0.0.2:1,"); err != nil || !slices.Equal(got, three) {
		t.Errorf("got %v, %v", got, err)
	}
	for text, want := range map[string]string{
		" , ":                     "lists no node",
		"one:1,two:1":             "entry 1 is not NAME=HOST:PORT",
		"a=one:1,b=two:1 c=six:1": "entry 2 is not NAME=HOST:PORT",
		"=one:1":                  "is not a node's name",
		"a/b=one:1":               "is not a node's name",
		"a=one":                   `node a: "one" is not HOST:PORT`,
		"a=:1":                    "is not HOST:PORT",
		"a=one:0":                 "is not HOST:PORT",
		"a=fd00::1:7400":          `"[fd00::1]:7400"`,
		"a=tcp://u:hunter2@one:1": "not a URL",
		"a=0.0.0.0:1":             "--cell-listen",
		"a=one:1,A=two:1":         "two nodes are named a",
		"a=one:1,b=ONE:01":        "a and b have the same address",
		"a=[::1]:1,b=[0::1]:1":    "a and b have the same address",

		"a=h:1,b=h:2,c=h:3,d=h:4,e=h:5,f=h:6,g=h:7,h=h:8": "at most 7",
	} {
		if _, err := ParseCellNodes(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzParseCellNodes(f *testing.F) {
	f.Add("b=[::1]:2, a = one:1,")
	f.Fuzz(func(t *testing.T, text string) {
		nodes, err := ParseCellNodes(text)
		if err != nil {
			return
		}
		var entries []string
		for _, node := range nodes {
			entries = append(entries, node.Name+"="+node.Address)
		}
		if again, err := ParseCellNodes(strings.Join(entries, ",")); !slices.Equal(again, nodes) || len(Cell{Nodes: nodes}.Addresses()) != len(nodes) {
			t.Errorf("%v reads back as %v, %v", nodes, again, err)
		}
	})
}

func TestEachFormOfACellMeansTheSame(t *testing.T) {
	t.Setenv(CellSecretVariable, "")
	for _, nodes := range []string{
		nodesLine,
		`nodes = "a=one:1, b=10.0.0.2:1, c=[fd00::3]:1"`,
		`nodes = ["c=[fd00::3]:1", "a=one:1", "b=10.0.0.2:1"]`,
		"[cell.nodes]\nc = '[fd00::3]:1'\na = ' one:1 '\nb = '10.0.0.2:1'",
	} {
		report := Parse("weft.toml", []byte("[cell]\nnode = 'a'\n"+secretLine+"\n"+nodes), Default())
		if want := (Cell{Node: "a", Nodes: three, Secret: cellSecret}); report.Findings != nil || !reflect.DeepEqual(report.Config.Cell, want) {
			t.Errorf("%s gives %+v, %v", nodes, report.Config.Cell, report.Findings)
		}
	}
}

func TestEachFaultOfACellIsNamedOnceWithItsLine(t *testing.T) {
	t.Setenv(CellSecretVariable, "")
	files := testcert.New(t)
	pair := fmt.Sprintf("\n[cell.tls]\ncert = %q\nkey = %q\n", files.Cert, files.Key)
	for _, tc := range []struct{ old, new, want string }{
		{`node = "a"`, `node = "d"`, `:2: cell.node: "d" is not among the cell's nodes: a, b, c`},
		{`node = "a"`, ``, `:1: cell.node: say with --node`},
		{`node = "a"`, `node = "a b"`, `:2: cell.node: "a b" is not a node's name`},
		{nodesLine, ``, `:1: cell.nodes: is missing`},
		{nodesLine, `nodes = {}`, `:3: cell.nodes: lists no node`},
		{nodesLine, `nodes = []`, `:3: cell.nodes: must list at least one`},
		{nodesLine, `nodes = ["one:1"]`, `:3: cell.nodes: entry 1 is not NAME=HOST:PORT`},
		{nodesLine, "[cell.nodes]\na = 'one:1'", `:5: cell.nodes.secret: is a key of [cell]`},
		{`"10.0.0.2:1"`, `"one:1"`, `:3: cell.nodes.b: nodes a and b have the same address`},
		{`b =`, `b.example =`, `:3: cell.nodes.b: must be "HOST:PORT"; a name with a dot`},
		{`"10.0.0.2:1"`, `"localhost:1"`, `:3: cell.nodes: risky: nodes on other machines cannot reach the loopback address of b`},
		{`b = "10.0.0.2:1",`, ``, `:3: cell.nodes: risky: a cell of two nodes`},
		{`b =`, `d = "four:1", b =`, `:3: cell.nodes: risky: a cell of 4 nodes outlasts no more failures than one of 3`},
		{nodesLine, `nodes = "a=one:1"`, `:3: cell.nodes: risky: a cell of one node keeps one copy`},
		{secretLine, ``, `:1: cell.secret: the cell has no secret; give every node the same in WEFT_CELL_SECRET`},
		{cellSecret, `hunte`, `:4: cell.secret: the cell's secret has fewer than 6`},
		{cellSecret, `hunter2`, `:4: cell.secret: risky: the cell's secret is short`},
		{`secret =`, `secret_env =`, `:4: cell.secret_env: the environment variable`},
		{secretLine, secretLine + "\nlisten = ':0'", `:5: cell.listen: needs a fixed port`},
		{secretLine, secretLine + "\n[cell.tls]", `:5: cell.tls: needs cert and key`},
		{secretLine, secretLine + pair, `:5: cell.tls: needs ca or truststore`},
		{secretLine, secretLine + pair + fmt.Sprintf("ca = %q\nmin_version = '1.2'", files.Cert), `:9: cell.tls.min_version: has no effect`},
	} {
		found := Parse("weft.toml", []byte(strings.Replace(threeNodes, tc.old, tc.new, 1)), Default()).Findings
		if len(found) != 1 || !strings.HasPrefix(found[0].String(), "weft.toml"+tc.want) || strings.Contains(found[0].String(), "hunte") {
			t.Errorf("got %v, want %s", found, tc.want)
		}
	}
}

func TestTheEnvironmentOutranksAFilesSecret(t *testing.T) {
	t.Setenv(CellSecretVariable, " from the environment \r\n \n")
	report := Parse("weft.toml", []byte(threeNodes), Default())
	if found := report.Findings; report.Config.Cell.Secret != "from the environment" || len(found) != 1 || !strings.Contains(found[0].String(), ":4: cell.secret: translated") {
		t.Errorf("got %q and %v", report.Config.Cell.Secret, found)
	}
}

func TestACellIsWrittenWithoutItsSecret(t *testing.T) {
	files := testcert.New(t)
	rest := fmt.Sprintf("\nlisten = ':1'\n[cell.tls]\ncert = %q\nkey = %q\nca = %[1]q\nverify_name = false", files.Cert, files.Key)
	t.Setenv("WEFT_TEST_SECRET", cellSecret)
	for source, want := range map[string]string{
		secretLine:                        "# The secret is not written here",
		`secret_env = "WEFT_TEST_SECRET"`: "secret_env",
		fmt.Sprintf("secret_file = %q", write(t, t.TempDir(), "kept", cellSecret+"\r\n")): "secret_file",
	} {
		t.Setenv(CellSecretVariable, "")
		c, err := parse("weft.toml", []byte(strings.Replace(threeNodes, secretLine, source+rest, 1)), Default())
		if err != nil {
			t.Fatal(err)
		}
		if settings, err := c.Cell.PeerTLS(); err != nil || settings.RootCAs == nil || c.Cell.Secret != cellSecret {
			t.Errorf("%s gives %+v, %v", source, c.Cell, err)
		}
		if written, _ := Write(c, nil); !strings.Contains(written.Text, want) || strings.Contains(written.Text, "hunter2") {
			t.Errorf("%s is written as\n%s", source, written.Text)
		}
		checkWritten(t, c)
	}
}
