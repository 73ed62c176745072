package route

import (
	"fmt"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
)

// SelectorArgument narrows a binding of any exchange type to what a selector matches.
const SelectorArgument = "x-selector"

// SelectorOf returns the selector in a binding's arguments, or nil if there is none.
func SelectorOf(args message.Table) (*selector.Selector, error) {
	value, given := args[SelectorArgument]
	text, isText := value.(string)
	switch {
	case given && !isText:
		return nil, fmt.Errorf("%s is not a string", SelectorArgument)
	case text == "":
		return nil, nil
	}
	return selector.Parse(text)
}

// filterOf lets nothing through a selector that only another broker could read.
func filterOf(args message.Table) func(*message.Message) bool {
	switch s, err := SelectorOf(args); {
	case err != nil:
		return func(*message.Message) bool { return false }
	case s != nil:
		return s.Matches
	}
	return nil
}
