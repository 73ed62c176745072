package rocketmq

import (
	"context"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
)

const users = `
[[user]]
name = "guest"
password = "guest"
tags = ["administrator"]
permissions = "all"
[[user]]
name = "writer"
password = "writer's secret"
permissions."/" = { configure = "^$", write = "^shop_", read = "^$" }
[[user]]
name = "reader"
password = "reader's secret"
permissions."/" = { configure = "^$", write = "^$", read = "^shop_" }
`

func (s site) cannotSend(topic, why string) {
	s.Helper()
	if _, err := s.producer().SendSync(s.Context(), text(topic, "refused")); err == nil || !strings.Contains(err.Error(), "CODE: 16") || !strings.Contains(err.Error(), why) {
		s.Errorf("%s sending to %s: got %v, want %q", s.login.AccessKey, topic, err, why)
	}
}

func TestSignaturesAreUsersWithTheirPermissions(t *testing.T) {
	s := serve(t, quick+users)
	owner, writer, reader := s.as("guest", "guest"), s.as("writer", "writer's secret"), s.as("reader", "reader's secret")
	owner.createTopic("shop_orders", 1)
	secret := owner.producer().send(text("payroll", "secret"))

	s.cannotSend("shop_orders", "no access key")
	s.as("writer", "a guess").cannotSend("shop_orders", "signature is refused")
	s.as("nobody", "a guess").cannotSend("shop_orders", "signature is refused")
	writer.cannotSend("payroll", "write access")
	writer.cannotSend("shop_new", "configure access")
	reader.cannotSend("shop_orders", "write access")
	writer.producer().send(with(text("shop_orders", "1"), "note", "é"))

	// Retries need no rights of their own.
	reader.subscribe(subscription{group: "packers", topic: "shop_orders", handle: func(_ context.Context, m *primitive.MessageExt) consumer.ConsumeResult {
		if m.ReconsumeTimes == 0 {
			return consumer.ConsumeRetryLater
		}
		return consumer.ConsumeSuccess
	}}).expect("1", "1")

	owner.consume("accountants", "payroll").expect("secret")
	id, err := primitive.UnmarshalMsgID([]byte(secret.OffsetMsgID))
	s.must(err)
	c := reader.dial()
	for what, f := range map[string]frame{
		"pulling":                       c.call(pull, pullFrom("payroll", 0), nil),
		"subscribing":                   c.join("reader", "mine", "payroll"),
		"joining another's group":       c.join("reader", "accountants", "shop_orders"),
		"moving another's offset":       c.call(updateOffset, firstQueue("accountants", "shop_orders").and(fields{"commitOffset": 1}), nil),
		"viewing":                       c.call(viewMessage, fields{"offset": id.Offset}, nil),
		"sending back to its own":       c.call(sendBack, fields{"group": "packers", "offset": id.Offset, "delayLevel": 1}, nil),
		"reading another's retries":     c.call(pull, pullFrom("%RETRY%accountants", 0).and(fields{"consumerGroup": "accountants"}), nil),
		"asking for the last offset":    c.call(maxOffset, firstQueue("", "payroll"), nil),
		"deleting a topic":              c.call(deleteTopic, fields{"topic": "shop_orders"}, nil),
		"deleting another's group":      c.call(deleteGroup, fields{"groupName": "accountants", "removeOffset": true}, nil),
		"pulling with a right to write": writer.dial().call(pull, pullFrom("shop_orders", 0), nil),
	} {
		s.equal(what, f.Code, noPermission)
	}
	s.refused(writer.dial().call(sendReply, sendTo("shop_orders", "REPLY_TO_CLIENT", "x"), nil), noPermission, "DefaultCluster_REPLY_TOPIC")
	order := c.succeed(pull, pullFrom("shop_orders", 0), nil).messages()[0]
	s.refused(c.call(sendBack, fields{"group": "invented", "offset": order.CommitLogOffset}, nil), noPermission, "configure")
	givenUp := sendTo("%RETRY%sorters", "RETRY_TOPIC", "shop_orders")
	member := reader.dial()
	s.equal("joining", member.join("member", "sorters", "shop_orders").Code, 0)
	member.succeed(sendShort, givenUp, nil)
	s.refused(c.call(sendShort, givenUp, nil), noPermission, "write")
	s.refused(member.call(sendShort, sendTo("%RETRY%sorters", "RETRY_TOPIC", "payroll"), nil), noPermission, "write")
	c.write(c.encode(queryOffset, firstQueue("accountants", "shop_orders"), nil)) // Java's client must get no answer, so the next is this one's:
	s.equal("the topics it sees", string(c.succeed(listTopics, nil, nil).body), `{"topicList":["shop_orders"]}`)

	c = writer.dial()
	altered := c.encode(sendShort, sendTo("shop_orders"), []byte("pay 1"))
	altered[len(altered)-1] = '9'
	c.write(altered)
	s.refused(c.response(), noPermission, "signature")
	c.binary = true
	c.succeed(sendShort, sendTo("shop_orders", "TAGS", "t"), []byte("2"))
	c.site = s
	s.refused(c.call(sendShort, sendTo("shop_orders"), []byte("unsigned, after a signed one")), noPermission, "no access key")
	if log := s.Weft.Log(); strings.Contains(log, "'s secret") || !strings.Contains(log, "login refused") {
		t.Errorf("the log is\n%s", log)
	}
}

func TestAUserMadeAtRunTimeSignsOnlyWithTheTag(t *testing.T) {
	s := serve(t, "")
	s.as("guest", "guest").producer().send(text("orders", "guest signs"))
	s.ctl("add_user", "ann", "first")
	s.ctl("set_permissions", "ann", ".*", ".*", ".*")
	s.as("ann", "first").cannotSend("orders", "signature is refused")
	if !strings.Contains(s.Weft.Log(), "give the user the tag rocketmq") {
		t.Error("the log does not say what to do")
	}
	s.ctl("set_user_tags", "ann", "rocketmq")
	s.ctl("change_password", "ann", "second")
	s.ctl("set_user_tags", "ann", "rocketmq", "management")
	s.restart()
	ann := s.as("ann", "second")
	ann.producer().send(text("orders", "ann signs"))
	s.as("ann", "first").cannotSend("orders", "signature is refused")
	if exported := s.ctl("export_definitions", "-"); strings.Contains(exported, "signing") || !strings.Contains(exported, `"ann"`) {
		t.Errorf("the definitions are\n%s", exported)
	}
	s.ctl("set_user_tags", "ann")
	ann.cannotSend("orders", "signature is refused")
}
