package source_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/source"
)

func numbered(format string, count int) string {
	var all strings.Builder
	for i := range count {
		fmt.Fprintf(&all, format, i)
	}
	return all.String()
}

func TestOtherBrokersFilesAreBounded(t *testing.T) {
	activeMQ := func(attributes string) string { return "<beans><broker " + attributes + "/></beans>" }
	variables := map[string]string{"empty": "", "large": strings.Repeat("x", 60<<10)}
	for _, tc := range []struct {
		name, file, text string
		others           int // Files named 0.more and so on.
		othersText, want string
	}{
		{name: "attributes", file: "activemq.xml", text: activeMQ(numbered("a%d='' ", 257)), want: "more than 256 attributes"},
		{
			name: "a URL's options", file: "activemq.xml", want: "more than 256 options",
			text: `<beans><broker><transportConnectors><transportConnector uri="tcp://127.0.0.1:1?` + numbered("a%d=1&amp;", 256) + `b=1"/></transportConnectors></broker></beans>`,
		},
		{name: "variables in a value", file: "activemq.xml", text: activeMQ("brokerName='" + strings.Repeat("${empty}", 4097) + "'"), want: "more than 4096 variables"},
		{name: "what they expand to", file: "activemq.xml", text: activeMQ("brokerName='" + strings.Repeat("${large}", 18) + "'"), want: "more than 1048576 bytes"},
		{name: "imports", file: "activemq.xml", text: `<beans><import resource="*.more"/><broker/></beans>`, others: 64, othersText: "<beans/>", want: "more than 64 files"},
		{
			name: "what Artemis's variables expand to", file: "broker.xml", want: "more than 1048576 bytes",
			text: `<configuration xmlns="urn:activemq"><core xmlns="urn:activemq:core"><name>` + strings.Repeat("${large}", 18) + "</name></core></configuration>",
		},
		{name: "includes", file: "rabbitmq.conf", text: "include *.more", others: 257, want: "the limit is 256 files"},
		{name: "settings", file: "rabbitmq.conf", text: numbered("cluster_tags.t%d = 1\n", 10_001), want: "the limit is 10000 settings"},
		{name: "a value", file: "rabbitmq.conf", text: "cluster_name = $(large)$(large)", want: "longer than 64 KiB"},
		{name: "all variables together", file: "rabbitmq.conf", text: numbered("cluster_tags.t%d = $(large)\n", 170), want: "too much text"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir, files := t.TempDir(), map[string]string{tc.file: tc.text}
			for i := range tc.others {
				files[fmt.Sprint(i, ".more")] = tc.othersText
			}
			for name, text := range files {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			err := source.Read(filepath.Join(dir, tc.file), config.Default(), source.Options{Variables: variables}).Err()
			if err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %.300v, want %q", err, tc.want)
			}
		})
	}
}
