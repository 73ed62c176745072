package faults

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
)

const idBytes = 8

// Body returns a message's bytes, which follow from its ID. Most are under
// 2 KiB, and one in 64 is up to 64 KiB.
func Body(id ID) []byte {
	random := rand.New(rand.NewPCG(uint64(id.Publisher), uint64(id.Number)))
	words := random.IntN(256)
	if random.IntN(64) == 0 {
		words *= 32
	}
	body := make([]byte, 0, idBytes+8*words)
	body = binary.BigEndian.AppendUint32(body, uint32(id.Publisher))
	body = binary.BigEndian.AppendUint32(body, uint32(id.Number))
	for range words {
		body = binary.BigEndian.AppendUint64(body, random.Uint64())
	}
	return body
}

// Identify returns the ID that a body claims, and whether it differs from that ID's Body.
func Identify(body []byte) (id ID, altered bool) {
	if len(body) < idBytes {
		return ID{}, true
	}
	id = ID{Publisher: int(binary.BigEndian.Uint32(body)), Number: int(binary.BigEndian.Uint32(body[4:]))}
	return id, !bytes.Equal(body, Body(id))
}
