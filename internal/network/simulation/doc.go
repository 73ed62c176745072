// Package simulation tests the network's pure core under seeded faults.
//
// Up to 200 member.Member values, the same that production runs, are joined by
// model links, brokers and disks on one simulated clock. Links are cut, brokers
// crash and lose what they had not synced, commits fail, queues are deleted, and
// disks are wiped or restored from old copies. Consumers have selectors, are sole,
// or move with their message groups and durable subscriptions. A ledger that knows
// nothing of the protocol then checks every message.
//
// The package holds only tests. To replay one seed, or to try many more:
//
//	go test ./internal/network/simulation -run TestSeeds -seed 17
//	go test ./internal/network/simulation -run TestSeeds -seeds 5000
package simulation
