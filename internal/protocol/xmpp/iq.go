package xmpp

import "github.com/weftmq/weft/internal/protocol/xmpp/wire"

const (
	pingSpace    = "urn:xmpp:ping"
	versionSpace = "jabber:iq:version"
	infoSpace    = "http://jabber.org/protocol/disco#info"
	itemsSpace   = "http://jabber.org/protocol/disco#items"
)

var errUnserved = refuse(serviceUnavailable, "this request is not served at this address")

func (c *conn) serveIQ(iq *wire.Element, to wire.JID) error {
	kind, inside := iq.Get("type"), iq.Elements()
	isRequest := kind == "get" || kind == "set"
	switch _, named := iq.Lookup("", "id"); {
	case !isRequest && expectsErrors(iq):
		return refuse(badRequest, "the type of an iq is get, set, result or error")
	case !named:
		return refuse(badRequest, "an iq needs an id")
	case isRequest && len(inside) != 1:
		return refuse(badRequest, "a request holds exactly one element")
	case c.server.isUser(to) && to.Resource != "":
		return c.forward(iq, to, isRequest)
	case !isRequest: // It answers a roster push.
		return nil
	}
	request := inside[0]
	atPubsub := to == wire.JID{Domain: c.server.pubsubDomain}
	if publish := request.Child(pubsubSpace, "publish"); atPubsub && kind == "set" && request.Is(pubsubSpace, "pubsub") && publish != nil {
		return c.publishItem(iq, request, publish)
	}
	if err := c.settle(); err != nil { // So that any answer confirms all that came before.
		return err
	}
	switch {
	case request.Is(rosterSpace, "query") && to.Domain == c.server.domain:
		return c.serveRoster(iq, request, to)
	case atPubsub && request.Name == "pubsub" && (request.Space == pubsubSpace || request.Space == ownerSpace):
		return c.servePubsub(iq, request)
	}
	payload, err := c.query(request, kind, to)
	if err == nil {
		c.respond(result(iq, payload))
	}
	return err
}

func (c *conn) forward(iq *wire.Element, to wire.JID, isRequest bool) error {
	c.awaitPosts()
	c.server.mu.RLock()
	target := c.server.connected(to)
	c.server.mu.RUnlock()
	if target == nil {
		return refuse(serviceUnavailable, "%s is not connected", to)
	}
	x := sent{text: iq.Bytes()}
	if isRequest {
		x.asker, x.request = c.session, head(iq)
	}
	return offerAll([]*session{target}, x)
}

// query answers for the server, its services and its accounts.
func (c *conn) query(request *wire.Element, kind string, to wire.JID) (*wire.Element, error) {
	isService := to == wire.JID{Domain: to.Domain}
	switch {
	case kind == "set" && request.Is(sessionSpace, "session"): // RFC 3921 required it.
		return nil, nil
	case kind == "set" && request.Is(bindSpace, "bind"):
		return nil, refuse(notAllowed, "this stream has a resource")
	case kind == "set":
	case request.Is(pingSpace, "ping") && (isService || to == c.account):
		return nil, nil
	case request.Is(versionSpace, "query") && isService:
		return wire.New(versionSpace, "query").Add(
			wire.New(versionSpace, "name").AddText("Weft"), wire.New(versionSpace, "version").AddText(c.server.opts.Version)), nil
	case request.Is(infoSpace, "query") && (isService || c.server.isUser(to)):
		return c.describe(to, request.Get("node"))
	case request.Is(itemsSpace, "query") && (isService || c.server.isUser(to)):
		return c.list(to, request.Get("node"))
	}
	return nil, errUnserved
}
