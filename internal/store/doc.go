// Package store holds all of a broker's durable state: key-value tables, and
// lists of entries that point at shared bodies. Every change is a [Batch],
// committed atomically. All methods of [Store] are safe for concurrent use.
//
// A commit passes through three goroutines:
//
//   - The writer appends all queued batches to the journal and syncs once.
//   - The applier applies synced batches to the index and runs their callbacks,
//     while the writer is already at the next group.
//   - The maintainer moves the index's changes into the checkpoint, and
//     reclaims segments.
//
// These invariants hold it together:
//
//   - Only synced batches are applied, so nothing that was ever visible can be
//     lost, and a failed batch needs no undoing.
//   - The index in memory holds the lists' counters and what changed since the
//     checkpoint, nothing more. Memory and replay do not grow with the backlog.
//   - Batches name entries by list and number, never by position, and applying
//     one reads no body. So bodies can be copied forward without a record, and
//     a dead segment behind the checkpoint can go without a new checkpoint.
//   - A file whose write or sync failed is never written again. The next
//     segment's header says at which record the journal resumes.
//
// On a node of a cell the journal is the Raft log. A [Replica] takes the place of
// the writer and the applier, and is told what to append and how far to apply.
// The leader's broker commits through a [Reign], which proposes its batches.
//
// The format and the behaviour under faults are in docs/storage.md.
package store
