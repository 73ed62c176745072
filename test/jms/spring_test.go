//go:build interop

package jms

import (
	"testing"

	"github.com/weftmq/weft/test/harness"
)

// cachingFactory shares one failover connection, and pools its sessions and producers.
// Debian does not package ActiveMQ's own pool.
func cachingFactory(t *testing.T, url string) object {
	t.Helper()
	target := factory(t, url, "maxReconnectDelay=100", "randomize=false", "jms.redeliveryPolicy.initialRedeliveryDelay=0")
	f := class(t, "org.springframework.jms.connection.CachingConnectionFactory").get("new", target)
	f.call("setSessionCacheSize", 4)
	f.call("setCacheConsumers", false)
	f.finally("destroy")
	return f
}

func template(factory object) object {
	factory.t.Helper()
	template := class(factory.t, "org.springframework.jms.core.JmsTemplate").get("new", factory)
	template.call("setReceiveTimeout", harness.Patience)
	return template
}

// echoes runs transacted listeners that answer each request, or pass it to "echoed".
func echoes(factory object, queue string) {
	t := factory.t
	t.Helper()
	container := class(t, "org.springframework.jms.listener.DefaultMessageListenerContainer").get("new")
	container.call("setConnectionFactory", factory)
	container.call("setDestinationName", queue)
	container.call("setSessionTransacted", true)
	container.call("setConcurrentConsumers", 3)
	container.call("setReceiveTimeout", quiet)
	container.call("setMessageListener", agent(t).get("echo", "echoed"))
	container.call("afterPropertiesSet")
	container.call("start")
	container.finally("shutdown")
}

// ask requires that a request to "questions" is echoed, to a temporary queue that the template makes for it.
func ask(template object, body string) {
	template.t.Helper()
	template.get("sendAndReceive", "questions", agent(template.t).get("creator", body)).is(body, "getText")
}

// Each receive opens a consumer, which is sent the whole backlog and gives all but one back.
func TestATemplateReceivesABacklogInOrderWithNoneRedelivered(t *testing.T) {
	t.Parallel()
	b := serve(t, "")
	jms, bodies := template(cachingFactory(t, failover(b.url))), numbered("m", 40)
	jms.call("setSessionTransacted", true)
	for _, body := range bodies {
		jms.call("convertAndSend", "work", body)
	}
	for _, body := range bodies {
		m := jms.get("receive", "work")
		m.is(body, "getText")
		m.is(false, "getJMSRedelivered")
	}
	awaitEmpty(b)
}

func TestSpringAsksOnOneSpokeAndAnswersOnAnother(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	echoes(cachingFactory(t, failover(b.url)), "questions")
	jms := template(cachingFactory(t, failover(a.url)))
	jms.call("convertAndSend", "questions", "poison")
	for _, body := range numbered("q", 50) {
		ask(jms, body)
	}
	jms.is("poison", "receiveAndConvert", "ActiveMQ.DLQ")
	awaitEmpty(a, b)
}

func TestSpringListenersEchoEachMessageOnceAcrossAKill(t *testing.T) {
	t.Parallel()
	b, bodies := serve(t, ""), numbered("m", 600)
	s := b.connect(transacted)
	s.send("work", bodies...)
	s.call("commit")
	watcher := b.connect(clientAck).consume("echoed")
	echoes(cachingFactory(t, failover(b.url)), "work")
	for range 30 {
		watcher.next()
	}
	b.crash()
	b.connect(autoAck).consume("echoed").expectSet(bodies...)
	awaitEmpty(b)
}
