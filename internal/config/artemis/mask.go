package artemis

import (
	"bytes"
	"cmp"
	"math/big"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/blowfish" //nolint:staticcheck // It is what Artemis masks with, and Weft only unmasks.
)

const (
	defaultCodec    = "org.apache.activemq.artemis.utils.DefaultSensitiveStringCodec"
	maskKeyProperty = "artemis.default.sensitive.string.codec.key"
	maskKeyVariable = "ARTEMIS_DEFAULT_SENSITIVE_STRING_CODEC_KEY"
	defaultMaskKey  = "clusterpassword"
	maxMaskDigits   = 4096
)

func (t *translator) readCodec(core *node) {
	t.masked = core.one("mask-password").flag(false)
	codec := core.one("password-codec")
	class, options, _ := strings.Cut(codec.text(), ";")
	if strings.TrimSpace(class) != defaultCodec {
		codec.refuse("Weft has only Artemis's default codec; remove this, and give the passwords as ${NAME}")
	}
	t.maskKey = cmp.Or(t.opts.Variables[maskKeyProperty], os.Getenv(maskKeyVariable), defaultMaskKey)
	for option := range strings.SplitSeq(options, ";") {
		if key, found := strings.CutPrefix(strings.TrimSpace(option), "key="); found {
			t.maskKey = key
		}
	}
}

func inEnc(text string) (string, bool) {
	rest, found := strings.CutPrefix(text, "ENC(")
	if rest, closed := strings.CutSuffix(rest, ")"); found && closed {
		return rest, true
	}
	return text, false
}

// password undoes what "artemis mask" does.
func (n *node) password() string {
	text, masked := inEnc(n.text())
	if n == nil || !masked && !n.t.masked || text == "" {
		return text
	}
	plain, ok := n.t.unmask(text)
	if !ok {
		n.refuse("cannot be unmasked; give the key in %s, or write the password as ${NAME} and give it in the environment", maskKeyVariable)
	}
	return plain
}

// unmask takes a signed hexadecimal number, whose bytes are Blowfish's blocks with PKCS #5 padding.
func (t *translator) unmask(digits string) (string, bool) {
	cipher, err := blowfish.NewCipher([]byte(t.maskKey))
	if err != nil || len(digits) > maxMaskDigits {
		return "", false
	}
	number, ok := new(big.Int).SetString(digits, 16)
	if !ok {
		return "", false
	}
	const blockBits = 8 * blowfish.BlockSize
	bits := max(1, (number.BitLen()+blockBits-1)/blockBits) * blockBits
	if number.Sign() < 0 {
		number.Add(number, new(big.Int).Lsh(big.NewInt(1), uint(bits)))
	}
	data := number.FillBytes(make([]byte, bits/8))
	for block := data; len(block) > 0; block = block[blowfish.BlockSize:] {
		cipher.Decrypt(block, block)
	}
	padding := data[len(data)-1]
	plain, padded := bytes.CutSuffix(data, bytes.Repeat([]byte{padding}, int(padding)))
	if !padded || padding == 0 || padding > blowfish.BlockSize || !utf8.Valid(plain) {
		return "", false
	}
	return string(plain), true
}
