package message

import "testing"

func TestAMessageAndItsBytesAreOneAllocation(t *testing.T) {
	const joinedBytes = 3992
	envelope := &Message{Key: "key"}
	for n := range joinedBytes + 2 {
		var m *Message
		want := 1.0
		if n > joinedBytes {
			want = 2
		}
		if got := testing.AllocsPerRun(10, func() { m = envelope.WithRoom(n) }); got != want {
			t.Fatalf("%d bytes take %v allocations, want %v", n, got, want)
		}
		if spare := cap(m.Raw) - n; m.Key != "key" || len(m.Raw) != 0 || spare < 0 || spare > max(128, n/4) {
			t.Fatalf("for %d bytes: key %q, length %d, capacity %d", n, m.Key, len(m.Raw), cap(m.Raw))
		}
	}
}
