package definitions_test

import (
	"slices"
	"testing"

	"github.com/weftmq/weft/internal/catalog"
	"github.com/weftmq/weft/internal/definitions"
)

func TestACheckNamesEachEntryAtFaultAndNoOther(t *testing.T) {
	file, err := definitions.Parse("d.json", []byte(`{"exchanges": [{"vhost": "/", "name": "x", "type": "x-delayed-message"}],
"queues": [{"vhost": "/", "name": "q", "arguments": {"x-queue-type": "heap"}}], "bindings": [
{"vhost": "/", "source": "x", "destination": "q", "destination_type": "queue"},
{"vhost": "/", "source": "x", "destination": "none", "destination_type": "queue"},
{"vhost": "/", "source": "none", "destination": "q", "destination_type": "queue"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	summary := definitions.Check(catalog.Draft(withNoFile, components), []*definitions.File{file})
	var lines []int
	for _, problem := range summary.Problems {
		lines = append(lines, problem.Line)
	}
	if !slices.Equal(lines, []int{1, 2, 4, 5}) || summary.Bindings != 3 {
		t.Errorf("got %+v", summary)
	}
}
