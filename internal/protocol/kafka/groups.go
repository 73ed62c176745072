package kafka

import (
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/protocol/kafka/group"
	"github.com/weftmq/weft/internal/transport"
)

// This file serves what operators ask about groups.

func (c *conn) listGroups(request *kmsg.ListGroupsRequest, response *kmsg.ListGroupsResponse) {
	if transport.Passed(c.Socket) { // Clients ask each node, and join the lists.
		return
	}
	states := slices.DeleteFunc([]group.State{group.Empty, group.Preparing, group.Completing, group.Stable}, func(state group.State) bool {
		return len(request.StatesFilter) > 0 && !slices.ContainsFunc(request.StatesFilter, func(s string) bool { return strings.EqualFold(s, string(state)) })
	})
	for _, id := range c.space.GroupIDs() {
		if id.Protocol != GroupProtocol || c.mayUseGroup(id.Name) != nil {
			continue
		}
		c.inGroup(id.Name, func(g *group.Group, _ time.Time) {
			if slices.Contains(states, g.State) {
				response.Groups = append(response.Groups, kmsg.ListGroupsResponseGroup{Group: id.Name, ProtocolType: g.ProtocolType, GroupState: string(g.State)})
			}
		})
	}
}

func (c *conn) describeGroups(request *kmsg.DescribeGroupsRequest, response *kmsg.DescribeGroupsResponse) {
	seen := map[string]bool{}
	for _, name := range request.Groups {
		if seen[name] {
			continue
		}
		a := kmsg.NewDescribeGroupsResponseGroup()
		a.Group, a.State, a.ErrorCode, seen[name] = name, "Dead", coordinatorCode(c.mayUseGroup(name)), true
		if _, exists := c.space.State(groupID(name)); exists && a.ErrorCode == 0 {
			c.inGroup(name, func(g *group.Group, _ time.Time) { describeGroup(&a, g) })
		}
		if request.IncludeAuthorizedOperations && a.ErrorCode == 0 {
			a.AuthorizedOperations = groupOperations
		}
		response.Groups = append(response.Groups, a)
	}
}

// describeGroup shows assignments only while they hold, as Kafka does.
func describeGroup(a *kmsg.DescribeGroupsResponseGroup, g *group.Group) {
	a.State, a.ProtocolType = string(g.State), g.ProtocolType
	for _, m := range g.Members() {
		member := kmsg.DescribeGroupsResponseGroupMember{MemberID: m.ID, InstanceID: orNull(m.InstanceID), ClientID: m.ClientID, ClientHost: "/" + m.Host}
		if g.State == group.Stable {
			a.Protocol, member.ProtocolMetadata, member.MemberAssignment = g.Protocol, m.Metadata(g.Protocol), m.Assignment
		}
		a.Members = append(a.Members, member)
	}
}

func (c *conn) deleteGroups(request *kmsg.DeleteGroupsRequest, response *kmsg.DeleteGroupsResponse) {
	for _, name := range request.Groups {
		err := c.mayDeleteGroup(name)
		if err == nil {
			err = c.space.Delete(groupID(name))
		}
		response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{Group: name, ErrorCode: coordinatorCode(err)})
	}
}
