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

// matchesNothing stands for a selector that only another broker could read.
var matchesNothing, _ = selector.Parse("FALSE")

func filterOf(args message.Table) *selector.Selector {
	s, err := SelectorOf(args)
	if err != nil {
		return matchesNothing
	}
	return s
}
