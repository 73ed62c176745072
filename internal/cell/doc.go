// Package cell makes several nodes act as one broker, by ordering the store's
// commits with Raft. It knows nothing of brokers: it tells its caller when to
// open one, and where clients should go meanwhile.
//
// One goroutine owns the Raft state machine. It hands writes to an appender and
// committed entries to an applier, and never waits for the disk or a peer. All
// three make up a life, which ends when the replica must be opened anew: after a
// failed write, on damage, and when a snapshot has arrived.
//
// These rules keep the cell safe:
//
//   - A Raft id is tied to its log and its votes. A node that has lost either takes
//     a new id, and the leader seats that as a learner first.
//   - A cell is founded only when every listed node is heard and none belongs to a
//     cell. A single broker's data is never replaced.
//   - A reign begins only when the leader has applied its whole log, and may speak
//     to clients only under a lease that ends before anyone else can be elected.
//
// Besides Raft's messages, nodes pulse reports to each other. A report is a hint
// for routing, trimming and seating, and never decides what is committed.
package cell
