package network

import (
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/network/balance"
	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/selector"
)

// claims puts a queue's balance into the broker's terms.
func claims(r *demand.RemoteQueue) *broker.Balance {
	from := r.Balance
	if from == nil {
		return nil
	}
	b := &broker.Balance{
		Deals: from.Mode == balance.OnDemand || from.Mode == balance.Strict, Evenly: from.Mode == balance.Strict,
		Awaited: r.Awaited, RedistributeMillis: from.Delay.Milliseconds(),
	}
	if from.Delay < 0 {
		b.RedistributeMillis = queue.None
	}
	for _, s := range from.Shares {
		share := broker.Share{Home: uint64(s.Owner), Turns: s.Turns}
		for _, text := range s.Selectors {
			if sel, err := selector.Parse(text); err == nil && sel != nil {
				share.Selectors = append(share.Selectors, sel)
			}
		}
		if s.Selectors == nil || share.Selectors != nil { // An outlet takes nothing for a selector that it cannot read.
			b.Shares = append(b.Shares, share)
		}
	}
	return b
}
