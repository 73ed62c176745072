package amqp10

import (
	"testing"

	amqp "github.com/Azure/go-amqp"
)

func TestLogins(t *testing.T) {
	w := shared(t)
	for name, mechanism := range map[string]amqp.SASLType{
		"a wrong password": amqp.SASLTypePlain("guest", "wrong"), "anonymous": amqp.SASLTypeAnonymous(), "no SASL": nil,
	} {
		if _, err := dial(t, w, amqp.ConnOptions{SASLType: mechanism}); err == nil {
			t.Errorf("%s was let in", name)
		}
	}
}

func TestHostnameChoosesTheVirtualHost(t *testing.T) {
	w, q := shared(t), newName()
	connectWith(t, w, amqp.ConnOptions{HostName: "vhost:shop"}).send(q, "for the shop")
	connect(t, w).from(q).expectOnly(q)
	connectWith(t, w, amqp.ConnOptions{HostName: "shop"}).from(q).expect("for the shop")
	_, err := dial(t, w, amqp.ConnOptions{HostName: "vhost:shop", SASLType: amqp.SASLTypePlain("clerk", "secret")})
	refused(t, err, amqp.ErrCondNotAllowed)
}

func TestPermissions(t *testing.T) {
	w, closed := shared(t), newName()
	connect(t, w).send(closed, "private")
	c := connectWith(t, w, amqp.ConnOptions{SASLType: amqp.SASLTypePlain("clerk", "secret")})
	anonymous := c.sender("")
	for _, address := range []string{closed, "/queues/" + closed, "topic://" + closed, "/exchanges/amq.topic/" + closed} {
		_, err := c.session.NewSender(c.ctx, address, nil)
		refused(t, err, amqp.ErrCondUnauthorizedAccess)
		for _, o := range []amqp.ReceiverOptions{{}, {SourceDurability: amqp.DurabilityConfiguration}, {SourceCapabilities: []string{"shared"}}} {
			_, err = c.session.NewReceiver(c.ctx, address, &o)
			refused(t, err, amqp.ErrCondUnauthorizedAccess)
		}
		refused(t, anonymous.Send(c.ctx, &amqp.Message{Properties: &amqp.MessageProperties{To: &address}, Value: "x"}, nil), amqp.ErrCondUnauthorizedAccess)
		anonymous = c.sender("") // go-amqp may close a link after a rejection.
	}
	status, _ := c.manager().request("DELETE", "/queues/"+closed, nil)
	same(t, "the status of a deletion", status, "403")
	connect(t, w).from(closed).expectOnly(closed, "private")
}

func TestUserIDMustBeTheSenders(t *testing.T) {
	c, m := connect(t, shared(t)), durable("x")
	m.Properties = &amqp.MessageProperties{UserID: []byte("clerk")}
	refused(t, c.sender(newName()).Send(c.ctx, m, nil), amqp.ErrCondUnauthorizedAccess)
}
