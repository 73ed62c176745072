package destination

import (
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
)

// BridgedBinding returns a binding, as yet with no target, that stands for another
// vendor's subscriber to a topic or a wildcard. The feed counts it as Bridged.
func BridgedBinding(topic message.Address, sel *selector.Selector) (broker.Binding, error) {
	if err := checkPattern(topic); err != nil {
		return broker.Binding{}, err
	}
	args, err := (&Request{Selector: sel, Bridged: true}).bindingArguments()
	return broker.Binding{Source: message.TopicExchange, Key: bindingKey(topic.Name), Args: args}, err
}
