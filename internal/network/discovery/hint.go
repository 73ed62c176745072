package discovery

import (
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/network/routing"
)

// hint is a claim that a broker is at some address.
type hint struct {
	address string
	tls     bool
	detects bool // The port waits to hear a protocol before it speaks.
	leaving bool
}

var hostName = regexp.MustCompile(`^[\w.-]+$`)

// joinAddress accepts only what can be dialled, and is safe to log.
func joinAddress(host, port string) (address string, ok bool) {
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 || len(host) > routing.MaxNameBytes {
		return "", false
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		host, ok = ip.Unmap().String(), !ip.IsMulticast() && ip.Zone() == ""
	} else {
		host, ok = strings.ToLower(host), hostName.MatchString(host)
	}
	address = net.JoinHostPort(host, strconv.FormatUint(number, 10))
	return address, ok && len(address) <= routing.MaxNameBytes
}

// meansOwnMachine reports whether address leads to whichever machine dials it.
func meansOwnMachine(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback() || ip.IsUnspecified()
}
