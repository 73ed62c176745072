package artemis

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

var (
	clusterURI = regexp.MustCompile(`(?s)^(?:static|multicast):(?://)?(?:\((.*)\)|([^?()]*))(?:\?(.*))?$`)
	capitals   = regexp.MustCompile(`[A-Z]+`)
)

// uriElements holds the options that are not their element's name in camel case.
var uriElements = map[string]string{
	"connectorName": "connector-ref", "messageLoadBalancingType": "message-load-balancing", "duplicateDetection": "use-duplicate-detection",
	"clientFailureCheckPeriod": "check-period", "clusterNotificationInterval": "notification-interval", "clusterNotificationAttempts": "notification-attempts",
}

// spellOut turns a cluster-connection-uri into the cluster-connection that it stands for. It is false after a refusal.
func (c *cluster) spellOut(n *node) bool {
	address := n.require("address")
	parts := clusterURI.FindStringSubmatch(address.text())
	if parts == nil {
		address.refuse("must look like multicast://GROUP?connectorName=NAME or static:(tcp://HOST:PORT,...)?connectorName=NAME")
		n.settled = true
		return false
	}
	n.name, address.name = "cluster-connection", "uri" // In the long form, address is the filter.
	members, group, query := parts[1], parts[2], parts[3]
	var static *node
	if members == "" {
		n.adopt("discovery-group-ref", "").adopt("discovery-group-name", group)
	} else {
		static = n.adopt("static-connectors", "")
		for member := range strings.SplitSeq(strings.ReplaceAll(members, "tcp://", "\x00tcp://"), "\x00") { // An option may hold commas too.
			if member = strings.Trim(member, ", \t"); member != "" {
				name, at := fmt.Sprintf("(member %d)", len(c.connectors)+1), n.adopt("connector", member)
				at.read, c.connectors[name] = true, &connector{at: at, name: name}
				static.adopt("connector-ref", name)
			}
		}
	}
	return readOptions(n, query, func(name, value string) {
		if name == "allowDirectConnectionsOnly" && static != nil {
			static.adopt("allow-direct-connections-only", value)
		} else {
			n.adopt(cmp.Or(uriElements[name], strings.ToLower(capitals.ReplaceAllString(name, "-$0"))), value)
		}
	})
}
