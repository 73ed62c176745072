package api

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	served "github.com/weftmq/weft/internal/admin/api"
	"github.com/weftmq/weft/test/harness"
)

func TestEveryRouteIsInTheAccessTable(t *testing.T) {
	var tested []string
	for _, row := range table {
		tested = append(tested, row.pattern)
	}
	for _, row := range ownTable {
		if slices.Contains(served.Patterns(), row.pattern) {
			tested = append(tested, row.pattern)
		}
	}
	for _, pattern := range served.Patterns() {
		if !slices.Contains(tested, pattern) {
			t.Errorf("the table does not say who may call %s", pattern)
		}
	}
	if len(tested) != len(served.Patterns()) {
		t.Errorf("the table has %d rows for %d routes", len(tested), len(served.Patterns()))
	}
}

func TestAccess(t *testing.T) { testAccess(weft(t)) }

func testAccess(s site) {
	st, rows := setStage(s), table
	if !s.rabbitMQ {
		rows = slices.Concat(ownTable, table)
	}
	for _, row := range rows {
		s.t.Run(row.pattern, func(t *testing.T) { st.play(t, row) })
	}
}

// stage is a site with the table's users, and things for them to look at.
type stage struct {
	site
	node  string
	conns []*amqp.Connection // The manager's. The first is the one that routes name.
}

func setStage(s site) *stage {
	s.do("PUT vhosts/sealed", "PUT vhosts/source", `PUT queues/sealed/watched {"durable":true}`, `PUT exchanges/sealed/federated {"type":"topic"}`,
		"PUT parameters/federation-upstream/sealed/up "+upstreamBody,
		`PUT policies/sealed/federate {"pattern":"^federated$","definition":{"federation-upstream":"up"}}`,
		"PUT parameters/shovel/sealed/thing "+shovelBody)
	for _, u := range users[1:] {
		s.addUser(u.name, u.tags)
		if u.who == powerless {
			s.do("PUT permissions/sealed/" + u.name + ` {"configure":"","write":"","read":""}`)
		} else if u.who < outsideManager {
			s.do("PUT permissions/sealed/" + u.name + everything)
		}
	}
	st := &stage{site: s, node: read[struct{ Node string }](s, "GET overview").Node}
	for range 3 { // One for each user who may close it, and all now, as RabbitMQ lists them some seconds late.
		st.connect()
	}
	s.await("shovels/sealed", `"state":"running"`)
	s.await("federation-links/sealed", `"status":"running"`)
	return st
}

// call returns the row's request, once all that it names is there.
func (st *stage) call(s site, row access) string {
	if row.before != "" {
		s.do(row.before)
	}
	_, port, _ := net.SplitHostPort(s.amqp)
	known := []string{"{node}", st.node, "{port}", port}
	switch {
	case strings.Contains(row.pattern, "connections") || strings.Contains(row.pattern, "channels") || strings.Contains(row.pattern, "consumers"):
		if len(st.conns) == 0 {
			st.connect()
		}
		name := url.PathEscape(nameOf(st.conns[0]))
		if s.await("connections/username/manager", st.conns[0].LocalAddr().String()); !strings.Contains(row.pattern, "username") {
			s.await("connections/"+name+"/channels", "sealed")
			s.await("consumers", "watcher")
		}
		known = append(known, "{connection}", name, "{channel}", name+"%20(1)")
	case strings.Contains(row.pattern, "{id}"):
		var links []struct{ ID, Status string }
		harness.Eventually(s.t, "the link to run", func() bool {
			links = read[[]struct{ ID, Status string }](s, "GET federation-links/sealed")
			return len(links) == 1 && links[0].Status == "running"
		})
		known = append(known, "{id}", links[0].ID)
	case strings.Contains(row.pattern, "shovels"):
		s.await("shovels/sealed", `"state":"running"`)
	}
	return strings.NewReplacer(append(known, parts...)...).Replace(row.pattern + " " + row.body)
}

func (st *stage) connect() {
	conn, ch := st.as("manager").dial("sealed")
	must(ch.Consume("watched", "watcher", false, false, false, false, nil))(st.t)
	st.conns = append(st.conns, conn)
}

// snapshot returns all that a refused request might have changed.
func snapshot(s site) (all string) {
	for _, path := range []string{
		"definitions/sealed", "users", "permissions", "topic-permissions", "global-parameters", "cluster-name", "operator-policies", "vhost-limits",
		"vhosts?columns=name,description,protected_from_deletion", "queues/sealed?columns=name,messages", "connections?columns=name",
	} {
		all += s.do("GET " + path)
	}
	return all
}

func (st *stage) play(t *testing.T, row access) {
	s, allowed := st.in(t), row.allowed
	watched := !strings.HasPrefix(row.pattern, "GET ") && !s.rabbitMQ // Its answers lag behind earlier changes.
	if s.rabbitMQ && row.onRabbitMQ != 0 {
		allowed = row.onRabbitMQ
	}
	call, before := st.call(s, row), ""
	if watched {
		before = snapshot(s)
	}
	for _, u := range users {
		if allowed&u.who == 0 {
			refusals := []int{http.StatusUnauthorized}
			if row.excused&u.who != 0 {
				refusals = []int{http.StatusBadRequest, http.StatusNotFound}
			}
			if status, reply := s.as(u.name).try(call); !slices.Contains(refusals, status) {
				t.Errorf("%q got status %d, want %v: %.200s", u.name, status, refusals, reply)
			}
		}
	}
	if watched && snapshot(s) != before {
		t.Errorf("a refused request changed\n%s\nto\n%s", before, snapshot(s))
	}
	for _, u := range users {
		if allowed&u.who == 0 {
			continue
		}
		status, reply := s.as(u.name).try(st.call(s, row))
		if row.status != 0 && status != row.status || row.status == 0 && status >= http.StatusMultipleChoices {
			t.Errorf("%q got status %d: %.200s", u.name, status, reply)
		} else if sees := strings.Contains(reply, "sealed"); row.sees != 0 && sees != (row.sees&u.who != 0) {
			t.Errorf("%q sees the virtual host's contents: %v", u.name, sees)
		} else if strings.HasPrefix(row.pattern, "DELETE connections") {
			harness.Eventually(t, "the connection to close", st.conns[0].IsClosed)
			st.conns = st.conns[1:]
		}
	}
}
