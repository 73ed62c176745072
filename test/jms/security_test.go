//go:build interop

package jms

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/testcert"
	"github.com/weftmq/weft/test/harness"
)

const (
	simpleUsers = `<simpleAuthenticationPlugin><users>
		<authenticationUser username="shop" password="shop-word" groups="writers"/>
		<authenticationUser username="clerk" password="clerk-word" groups="readers"/>
	</users></simpleAuthenticationPlugin>`

	groupRules = `<authorizationPlugin><map><authorizationMap><authorizationEntries>
		<authorizationEntry queue="orders.>" write="writers" read="readers" admin="writers,readers"/>
		<authorizationEntry queue="fixed.>" write="writers" read="readers" admin="nobody"/>
		<authorizationEntry queue="secret.>" write="writers" read="writers" admin="writers"/>
		<authorizationEntry topic="news.>" write="writers" read="readers" admin="writers,readers"/>
		<authorizationEntry topic="ActiveMQ.Advisory.>" write="writers,readers" read="writers,readers" admin="writers,readers"/>
	</authorizationEntries></authorizationMap></map></authorizationPlugin>`

	denied = "SecurityException"
)

func as(user string) string { return "jms.userName=" + user + "&jms.password=" + user + "-word" }

func TestOnlyTheFilesUsersLogIn(t *testing.T) {
	t.Parallel()
	for name, plugin := range map[string]string{"simple": simpleUsers, "jaas": `<jaasAuthenticationPlugin configuration="activemq"/>`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			for file, text := range map[string]string{
				"users.properties":  "shop=shop-word\nclerk=clerk-word\n",
				"groups.properties": "writers=shop\nreaders=clerk\n",
				"login.config": `activemq { org.apache.activemq.jaas.PropertiesLoginModule required
					org.apache.activemq.jaas.properties.user="users.properties"
					org.apache.activemq.jaas.properties.group="groups.properties"; };`,
			} {
				must(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600))
			}
			b := configure(t, dir, harness.XML{Name: "single", Elements: "<plugins>" + plugin + groupRules + "</plugins>"}, harness.Addresses{}).start()
			for _, login := range [][2]any{{nil, nil}, {"shop", "wrong-word"}, {"shop", ""}, {"guest", "guest"}} {
				connection := factory(t, b.url).get("createConnection", login[0], login[1])
				connection.finally("close")
				connection.throws("JMSSecurityException", "start")
			}
			if conn, err := amqp.Dial("amqp://guest:guest@" + b.auto); err == nil {
				_ = conn.Close()
				t.Error("guest logged in over AMQP")
			}
			b.connect(autoAck, as("shop")).send("orders.eu", "order")
			b.connect(autoAck, as("clerk")).consume("orders.eu").expect("order")
			if strings.Contains(b.Log(), "-word") {
				t.Error("the log holds a password")
			}
		})
	}
}

func TestGroupRulesBindEveryProtocol(t *testing.T) {
	t.Parallel()
	b := serve(t, `<destinations><queue physicalName="fixed.declared"/></destinations><plugins>`+simpleUsers+groupRules+"</plugins>")
	shop, clerk := b.connect(autoAck, as("shop")), b.connect(autoAck, as("clerk"), "jms.clientID=clerk")
	news := clerk.subscribe("topic://news.eu", "")
	shop.send("orders.eu,fixed.declared,secret.plans,topic://news.eu", "allowed")

	for _, to := range []string{"fixed.new", "unlisted", "orders.eu,unlisted", "topic://orders.eu"} {
		shop.producer.throws(denied, "send", shop.destination(to), shop.text("refused", nil))
	}
	for _, to := range []string{"orders.eu", "topic://news.eu"} {
		clerk.producer.throws(denied, "send", clerk.destination(to), clerk.text("refused", nil))
		clerk.producer.throws(denied, "send", clerk.destination(to), clerk.text("refused", properties{"AMQ_SCHEDULED_DELAY": int64(1)}))
		shop.throws(denied, "createConsumer", shop.destination(to))
	}
	for _, from := range []string{"secret.plans", ">", "*.plans", "orders.eu,secret.plans", "topic://>"} {
		clerk.throws(denied, "createConsumer", clerk.destination(from))
	}
	clerk.get("createBrowser", clerk.destination("secret.plans")).throws(denied, "getEnumeration")
	clerk.connection.throws(denied, "destroyDestination", clerk.destination("secret.plans"))

	for _, frame := range [][]string{
		{"SEND", "destination", "/queue/orders.eu"},
		{"SEND", "destination", "/amq/queue/orders.eu"},
		{"SEND", "destination", "/exchange/amq.topic/news.eu"},
		{"SUBSCRIBE", "destination", "/amq/queue/secret.plans", "id", "1"},
		{"SUBSCRIBE", "destination", "/exchange/amq.topic/#", "id", "1"},
	} {
		answer := dialSTOMP(t, b.stomp, "login", "clerk", "passcode", "clerk-word").ask(frame[0], "", frame[1:]...)
		same(t, "the answer to "+strings.Join(frame, " "), answer.command, "ERROR")
	}
	for _, route := range [][2]string{{"", "orders.eu"}, {"amq.topic", "news.eu"}} {
		confirm, err := dialAMQP(t, "clerk:clerk-word@"+b.auto).PublishWithDeferredConfirm(route[0], route[1], false, false, amqp.Publishing{})
		must(t, err)
		same(t, "the confirm for "+route[1], confirm.Wait(), false)
	}
	if _, _, err := dialAMQP(t, "clerk:clerk-word@"+b.auto).Get("secret.plans", true); err == nil {
		t.Error("the clerk may get from secret.plans over AMQP")
	}
	for _, c := range []consumer{news, clerk.consume("orders.eu"), clerk.consume("fixed.declared"), shop.consume("secret.plans")} {
		c.expectOnly("allowed")
	}
}

func TestTLSAndAutoConnectors(t *testing.T) {
	t.Parallel()
	dir, certificate := t.TempDir(), testcert.New(t)
	certificate.WriteStores(t, dir)
	addresses, err := harness.NewAddresses("ssl", "mutual", "any")
	must(t, err)
	b := configure(t, dir, harness.XML{
		Name: "single",
		Elements: `<sslContext><sslContext keyStore="file:${activemq.conf}/key.jks" keyStorePassword="` + testcert.StorePassword +
			`" trustStore="file:${activemq.conf}/trust.jks" trustStorePassword="` + testcert.StorePassword + `"/></sslContext>`,
		Connectors: []string{"ssl://${ssl}", "nio+ssl://${mutual}?needClientAuth=true", "auto+ssl://${any}"},
	}, addresses).start()
	secure := func(name string, withKey bool) object {
		f := class(t, "org.apache.activemq.ActiveMQSslConnectionFactory").get("new", "ssl://"+addresses[name])
		f.call("setTrustStore", filepath.Join(dir, "trust.jks"))
		f.call("setTrustStorePassword", testcert.StorePassword)
		if withKey {
			f.call("setKeyStore", filepath.Join(dir, "key.jks"))
			f.call("setKeyStorePassword", testcert.StorePassword)
		}
		return f
	}
	for _, name := range []string{"ssl", "mutual", "any"} {
		open(secure(name, name == "mutual").get("createConnection"), autoAck).send("work", name)
	}
	for _, refused := range []object{secure("mutual", false), factory(t, "tcp://"+addresses["ssl"])} {
		if connection, err := refused.begin("createConnection").within(callTimeout); err == nil { // It may fail now or when first used.
			connection.(object).throws("Exception", "start")
		}
	}

	pem, err := os.ReadFile(certificate.Cert)
	must(t, err)
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(pem)
	socket, err := tls.Dial("tcp", addresses["any"], &tls.Config{RootCAs: trusted})
	must(t, err)
	logIn(t, socket).do("SEND", "stomp over TLS", "destination", "/queue/work")
	dialSTOMP(t, b.auto).do("SEND", "stomp", "destination", "/queue/work")
	dialAMQP(t, "guest:guest@"+b.auto).send("work", letter{body: "amqp"})
	connect(t, "tcp://"+b.auto, autoAck).consume("work").expectOnly("ssl", "mutual", "any", "stomp over TLS", "stomp", "amqp")
}
