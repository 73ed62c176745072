package api

import (
	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/stream"
)

type listedGroup struct {
	stream.GroupID
	vhost *broker.VHost
}

func groupRow(listed listedGroup) object {
	g, _ := listed.vhost.Space().Group(listed.GroupID)
	var total int64
	offsets := mapped(g.Positions, func(at stream.Position) object {
		p, lag := at.Partition, at.Lag()
		total += lag
		return object{{"stream", p.Stream().Name()}, {"partition", int(p.Index())}, {"offset", at.Offset.Offset}, {"next_offset", p.Bounds().End}, {"lag", lag}}
	})
	members := mapped(g.Members, func(m stream.Member) object { return object{{"id", m.ID}, {"client_id", m.ClientID}, {"host", m.Host}} })
	return object{
		{"name", g.Name}, {"vhost", listed.vhost.Name()}, {"protocol", g.Protocol}, {"state", g.State}, {"lag", total},
		{"member_count", len(members)}, {"members", members}, {"offsets", offsets},
	}
}

// groups returns those that the path and the query's protocol select.
func (a *API) groups(r *request) (all []listedGroup) {
	protocol := r.query.Get("protocol")
	for _, v := range a.vhosts(r) {
		for _, id := range v.Space().GroupIDs() {
			if r.selects("group", id.Name) && (protocol == "" || protocol == id.Protocol) {
				all = append(all, listedGroup{id, v})
			}
		}
	}
	return all
}

func (a *API) group(r *request) (listedGroup, error) {
	switch found := a.groups(r); len(found) {
	case 0:
		return listedGroup{}, errNotFound
	case 1:
		return found[0], nil
	default:
		return listedGroup{}, badRequest("%s and %s both have a group of that name; choose with the parameter protocol", found[0].Protocol, found[1].Protocol)
	}
}

func (a *API) listGroups(r *request) error {
	return list(r, a.groups(r), func(g listedGroup) string { return g.Name }, groupRow)
}

func (a *API) getGroup(r *request) error {
	g, err := a.group(r)
	if err != nil {
		return err
	}
	return r.reply(groupRow(g))
}

// deleteGroup needs the right to read each stream in which the group has offsets.
func (a *API) deleteGroup(r *request) error {
	return streamRefusal(a.act(r, func(client *broker.Client) error {
		g, err := a.group(r)
		if err != nil {
			return err
		}
		for _, name := range g.vhost.Space().StreamsOf(g.GroupID) {
			if err := client.MayUseStream(auth.Read, name); err != nil {
				return err
			}
		}
		return r.done(g.vhost.Space().Delete(g.GroupID))
	}))
}
