package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// SourceKind is a way of finding brokers, and the scheme of its URI.
type SourceKind string

// The ways of finding brokers.
const (
	ArtemisGroup  SourceKind = "udp"
	ActiveMQGroup SourceKind = "multicast"
	DNS           SourceKind = "dns"
)

// What ActiveMQ's multicast:// stands for when nothing else is written.
const (
	activeMQGroupIP      = "239.255.2.3"
	activeMQGroupPort    = "6155"
	activeMQPeriod       = 500 * time.Millisecond
	activeMQMissedPeriod = 10
)

var hostName = regexp.MustCompile(`^[\w.-]{1,253}$`)

// Source is a Link.Discover or a Listener.Announce, taken apart.
type Source struct {
	Kind    SourceKind
	Address string // A group's IP:PORT, or NAME:PORT for DNS.

	// The rest is for an ActiveMQGroup.
	Name            string // Brokers hear only those with the same.
	Period, Timeout time.Duration
	TTL             int
	// SendOn and HearOn are each an interface's name or address, or empty.
	SendOn, HearOn string
	Ignored        []string // Options that Weft has no use for.
}

// ParseSource reads udp://IP:PORT, dns://NAME:PORT or one of ActiveMQ's multicast:// URIs.
func ParseSource(uri string) (Source, error) {
	u, err := url.Parse(uri)
	if err != nil || u.User != nil || strings.Trim(u.Path, "/") != "" {
		u = new(url.URL)
	}
	s := Source{Kind: SourceKind(u.Scheme), Address: u.Host}
	switch {
	case s.Kind == ActiveMQGroup && u.Host != "":
		return parseActiveMQGroup(u)
	case s.Kind == ArtemisGroup && u.RawQuery == "":
		return s, CheckGroup(s.Address)
	case s.Kind == DNS && u.RawQuery == "":
		return s, CheckPeerAddress(s.Address)
	}
	return Source{}, errors.New(`must be a URI like "udp://231.7.7.7:9876", "dns://brokers.example:5672" or "multicast://default"`)
}

func parseActiveMQGroup(u *url.URL) (Source, error) {
	ip := u.Hostname()
	if strings.EqualFold(ip, "default") {
		ip = activeMQGroupIP
	}
	s := Source{Kind: ActiveMQGroup, Address: net.JoinHostPort(ip, cmp.Or(u.Port(), activeMQGroupPort)), Name: "default", Period: activeMQPeriod, TTL: 1}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return s, errors.New("its options must be NAME=VALUE, with & between them")
	}
	for _, key := range slices.Sorted(maps.Keys(options)) {
		value := options.Get(key)
		number, err := strconv.Atoi(value)
		switch key {
		case "group":
			if s.Name = value; value == "" || CheckName(value) != nil {
				return s, fmt.Errorf("group must be a name of 1 to %d bytes", maxNameBytes)
			}
		case "keepAliveInterval":
			if s.Period = time.Duration(number) * time.Millisecond; err != nil || number < 10 || number > 3_600_000 {
				return s, errors.New("keepAliveInterval must be from 10 to 3600000 milliseconds")
			}
		case "timeToLive":
			if s.TTL = number; err != nil || number < 0 || number > 255 {
				return s, errors.New("timeToLive must be from 0 to 255")
			}
		case "interface", "networkInterface":
			s.SendOn = value
		case "joinNetworkInterface":
			s.HearOn = value
		default:
			s.Ignored = append(s.Ignored, key)
		}
	}
	s.Timeout = activeMQMissedPeriod * s.Period
	s.SendOn, s.HearOn = cmp.Or(s.SendOn, s.HearOn), cmp.Or(s.HearOn, s.SendOn)
	return s, CheckGroup(s.Address)
}

// Remark is a finding that has yet to be given its place in a file.
type Remark struct {
	Verdict Verdict
	Reason  string
}

func (s Source) remarks(err error) []Remark {
	if err != nil {
		return []Remark{{Refused, err.Error()}}
	} else if len(s.Ignored) > 0 {
		return []Remark{{Unsupported, fmt.Sprintf("these options are not applied: %q", s.Ignored)}}
	}
	return nil
}

// DiscoverRemarks returns what an operator should know about l.Discover.
func (l Link) DiscoverRemarks() []Remark {
	s, err := ParseSource(l.Discover)
	remarks := s.remarks(err)
	switch {
	case err != nil || l.Cluster:
	case l.User == "" && s.Kind == ArtemisGroup:
		remarks = append(remarks, Remark{Refused, "a datagram is only a hint, so this link needs cluster = true, or a user and password"})
	case l.User == "":
		remarks = append(remarks, Remark{Risky, "the link has no user, so whoever is found through " + l.Discover + " may send and take messages"})
	case s.Kind == ActiveMQGroup:
		remarks = append(remarks, Remark{Translated, "the password is proved to the Weft brokers that are found, and sent to nobody; " +
			"ActiveMQ would need it in clear, so list such a broker by its address, or let it dial this one"})
	}
	return remarks
}

// AnnounceRemarks returns what an operator should know about l.Announce.
func (l Listener) AnnounceRemarks() []Remark {
	s, err := ParseSource(l.Announce)
	if s.Kind != ActiveMQGroup {
		err = errors.New(`must be a URI like "multicast://default"`)
	}
	remarks := s.remarks(err)
	staysHere := s.TTL == 0 || s.SendOn == "lo" || s.SendOn == "lo0" || s.SendOn != "" && !Exposed(net.JoinHostPort(s.SendOn, "0"))
	if err == nil && l.Address != "" && !Exposed(l.Address) && !staysHere {
		remarks = append(remarks, Remark{Risky, fmt.Sprintf("%q announces %s to other machines, which cannot reach it there; "+
			"listen on an address that they can use, or, if all brokers run on this one, add the option timeToLive=0", l.Name, l.Address)})
	}
	return remarks
}
