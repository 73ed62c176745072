package pake

import (
	"bytes"
	"encoding/hex"
	"errors"
	"net"
	"testing"
	"testing/synctest"

	"github.com/bwesterb/go-ristretto"

	"github.com/weftmq/weft/internal/testkit"
)

var must = testkit.Must

func wantHex(t *testing.T, got []byte, want string) {
	t.Helper()
	if hex.EncodeToString(got) != want {
		t.Errorf("got %x, want %s", got, want)
	}
}

func TestExchangeRefusesTricks(t *testing.T) {
	start := func(channel string) *Exchange {
		return newExchange([]byte("password"), []byte("user"), []byte(channel), new(ristretto.Scalar).Rand())
	}
	x := start("channel")
	for name, share := range map[string][]byte{"none": nil, "the identity": make([]byte, 32), "no element": bytes.Repeat([]byte{0xff}, 32), "too long": append(x.Share, 0)} {
		if _, _, err := x.Proofs(share, true); !errors.Is(err, errBadShare) {
			t.Errorf("%s as a share: %v", name, err)
		}
	}
	if own, expected, _ := x.Proofs(x.Share, false); bytes.Equal(own, expected) {
		t.Error("a proof can be sent back")
	}
	for channel, agree := range map[string]bool{"channel": true, "another": false} {
		y := start(channel)
		shown, _, _ := x.Proofs(y.Share, true)
		if expected, _, _ := y.Proofs(x.Share, false); bytes.Equal(shown, expected) != agree {
			t.Errorf("over %q: want agreement %v", channel, agree)
		}
	}
}

// The values are those of the appendix of draft-irtf-cfrg-cpace, for ristretto255 and SHA-512.
func TestExchangeGivesTheDraftsTestVectors(t *testing.T) {
	decode := func(text string) []byte {
		decoded, err := hex.DecodeString(text)
		must(t, err)
		return decoded
	}
	start := func(scalar string) *Exchange {
		return newExchange([]byte("Password"), []byte("oc\x0bB_responder\x0bA_initiator"), decode("7e4b4791d6a8ef019b936c79fb7f2c57"),
			new(ristretto.Scalar).SetBytes((*[32]byte)(decode(scalar))))
	}
	a := start("da3d23700a9e5699258aef94dc060dfda5ebb61f02a5ea77fad53f4ff0976d08")
	b := start("d2316b454718c35362d83d69df6320f38578ed5984651435e2949762d900b80d")
	wantHex(t, a.Share, "d40fb265a7abeaee7939d91a585fe59f7053f982c296ec413c624c669308f87a")
	wantHex(t, b.Share, "08bcf6e9777a9c313a3db6daa510f2d398403319c2341bd506a92e672eb7e307")
	for own, peer := range map[*Exchange]*Exchange{a: b, b: a} {
		key, err := own.key(peer.Share, joinSized(a.Share, []byte("ADa"), b.Share, []byte("ADb")))
		must(t, err)
		wantHex(t, key, "4c5469a16b2364c4b944ebc1a79e51d1674ad47db26e8718154f59faebfaa52d"+
			"8346f30aa58377117eb20d527f2cbc5c76381f7fd372e89df8239f87f2e02ed1")
	}
}

func TestGuessersAreCountedApartAndWithinBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Guesses
		allowed := 0
		for i := range 2 * maxGuessers {
			if _, ok := g.Spend(&net.TCPAddr{IP: net.IPv4(127, 0, byte(i>>8), byte(i))}); ok {
				allowed++
			}
		}
		if allowed != maxGuessers+GuessBurst || len(g.paidAt) > maxGuessers+1 {
			t.Errorf("%d were allowed, and %d are remembered", allowed, len(g.paidAt))
		}
	})
}
