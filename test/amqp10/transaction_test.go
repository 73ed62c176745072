package amqp10

import (
	"errors"
	"testing"

	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
	"github.com/weftmq/weft/test/amqp10/raw"
)

const coordinatorHandle = 9

// transaction is one of a peer's.
type transaction struct {
	peer
	id []byte
}

func (p peer) begin() transaction {
	p.t.Helper()
	a := wire.Attach{Name: "coordinator", Handle: coordinatorHandle, Target: (&wire.Terminus{Code: wire.CodeCoordinator}).Encode()}
	must(p.t, p.Send(a.Compose()))
	code, fields := p.control(wire.Compose(wire.CodeDeclare)).Described()
	same(p.t, "the answer to a declare", code, wire.CodeDeclared)
	f := fields.Fields()
	return transaction{p, []byte(f.Text())}
}

// control returns the coordinator's answer to a request.
func (p peer) control(request wire.Composite) wire.Value {
	p.t.Helper()
	p.transfer(wire.Transfer{Handle: coordinatorHandle, ID: p.Sent}, wire.Append(wire.AppendDescriptor(nil, wire.CodeValue), request))
	var d wire.Disposition
	for !d.Receiver {
		must(p.t, d.Parse(p.await(wire.CodeDisposition).Fields))
	}
	return d.State
}

func (tx transaction) state(outcome any) wire.Value {
	return wire.Append(nil, wire.Compose(wire.CodeTransactional, tx.id, outcome))
}

func (tx transaction) commit() (state wire.State) {
	tx.t.Helper()
	must(tx.t, state.Parse(tx.control(wire.Compose(wire.CodeDischarge, tx.id, false))))
	return state
}

func TestTransactionThatLostASettledMessageDoesNotCommit(t *testing.T) {
	w := shared(t)
	for name, closedBefore := range map[string]bool{"it is refused": false, "its link has been closed": true} {
		t.Run(name, func(t *testing.T) {
			p, q := open(t, w, raw.Roomy), newName()
			tx := p.begin()
			must(t, errors.Join(p.Attach(0, false, q, wire.SendSettled), p.Attach(1, false, q, wire.SendSettled)))
			send := func(handle uint32, state wire.Value, payload []byte) {
				p.transfer(wire.Transfer{Handle: handle, ID: p.Sent, Settled: true, State: state}, payload)
			}
			send(0, tx.state(nil), raw.Message(true, []byte("one half")))
			if closedBefore {
				send(1, nil, []byte("not AMQP"))
				send(1, tx.state(nil), raw.Message(true, []byte("the other half")))
			} else {
				send(1, tx.state(nil), []byte("not AMQP"))
			}
			p.await(wire.CodeDetach)
			state := tx.commit()
			same(t, "the outcome", state.Outcome, wire.CodeRejected)
			same(t, "the condition", wire.ParseError(state.Error).Condition, wire.TransactionRollback)
			connect(t, w).from(q).expectOnly(q)
		})
	}
}
