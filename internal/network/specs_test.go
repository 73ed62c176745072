package network

import (
	"testing"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/network/transfer"
)

// FuzzDecoders checks that whatever decodes has one canonical encoding.
func FuzzDecoders(f *testing.F) {
	args := message.Table{"x-max-length": int64(5)}
	f.Add(encodeQueue(broker.QueueSpec{Durable: true, Args: args}))
	f.Add(encodeExchange(broker.ExchangeSpec{Type: "topic", Internal: true, Args: args}))
	f.Add(encodeBinding("/", broker.Binding{Key: "a.*", Args: args}, false).Match)
	f.Add(string(encodeLane(transfer.Lane{Source: 1, Target: 2, Destination: transfer.Destination{Way: transfer.Pull, Name: "q"}}, 3)))
	f.Add(string(encodePage([]broker.Delivery{{Message: letter{to: "q", group: "g"}.with("body"), Deliveries: 2}}, []byte{0, 1, 2})))
	recoders := map[string]func(string) (string, error){
		"queue": func(in string) (string, error) {
			spec, err := decodeQueue("q", in)
			return encodeQueue(spec), err
		},
		"exchange": func(in string) (string, error) {
			spec, err := decodeExchange("x", in)
			return encodeExchange(spec), err
		},
		"binding": func(in string) (string, error) {
			b, err := decodeBinding(demand.Binding{Source: "x", Match: in})
			return encodeBinding("/", b, false).Match, err
		},
		"page": func(in string) (string, error) {
			found, bookmark, err := decodePage([]byte(in))
			return string(encodePage(found, []byte(bookmark))), err
		},
		"lane": func(in string) (string, error) {
			lane, list, err := decodeLane(laneKey(1), []byte(in))
			return string(encodeLane(lane, list)), err
		},
	}
	f.Fuzz(func(t *testing.T, in string) {
		for name, recode := range recoders {
			if once, err := recode(in); err == nil {
				if twice, err := recode(once); err != nil || twice != once {
					t.Errorf("%s %q became %q, and then %q, %v", name, in, once, twice, err)
				}
			}
		}
	})
}
