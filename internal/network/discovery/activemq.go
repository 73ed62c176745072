package discovery

import (
	"net/url"
	"strings"
)

// ActiveMQ's datagram is text. The broker's name between the percent signs is
// always "localhost".
//
//	default.ActiveMQ-4.alive.%localhost%tcp://host:61616
const (
	activeMQType = ".ActiveMQ-4."
	alive        = "alive."
	dead         = "dead."
)

func encodeActiveMQ(group, state, scheme, address string) []byte {
	return []byte(group + activeMQType + state + "%localhost%" + scheme + "://" + address)
}

func decodeActiveMQ(group string, datagram []byte) (h hint, ok bool) {
	text, ours := strings.CutPrefix(string(datagram), group+activeMQType)
	parts := strings.SplitN(text, "%", 3)
	if !ours || len(parts) != 3 || parts[0] != alive && parts[0] != dead {
		return h, false
	}
	service, err := url.Parse(parts[2])
	if err != nil {
		return h, false
	}
	h = hint{
		tls:     strings.HasSuffix(service.Scheme, "ssl") || service.Scheme == "wss",
		detects: strings.HasPrefix(service.Scheme, "auto"),
		leaving: parts[0] == dead,
	}
	h.address, ok = joinAddress(service.Hostname(), service.Port())
	return h, ok
}
