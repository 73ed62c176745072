package activemq

import (
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/javaconf"
)

const maxAttributes = javaconf.MaxAttributes

// parseXML returns the root element, or nil after a refusal.
func (t *translator) parseXML(path string, text []byte) *element {
	root, err := javaconf.ParseXML(text)
	if err != nil {
		t.add(path, err.Line, "", config.Refused, err.Error())
		return nil
	}
	return (&element{t: t, file: path}).adopt(root)
}

func (e *element) adopt(parsed *javaconf.Element) *element {
	child := &element{t: e.t, file: e.file, line: parsed.Line, name: parsed.Name, parent: e, content: parsed.Text}
	for _, a := range parsed.Attributes {
		child.attributes = append(child.attributes, &attribute{of: child, line: a.Line, name: a.Name, raw: a.Value})
	}
	for _, inner := range parsed.Children {
		child.adopt(inner)
	}
	e.children = append(e.children, child)
	return child
}

func splitList(text string) []string { return javaconf.SplitList(text) }

func localPath(path string) string { return javaconf.LocalPath(path) }
