package mqtt_test

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	paho3 "github.com/eclipse/paho.mqtt.golang"

	"github.com/weftmq/weft/test/harness"
	"github.com/weftmq/weft/test/mqtt/raw"
)

// In each file ann may use the topics under "home", and WEB also takes WebSocket.
var importedFiles = map[string]map[string]string{
	"activemq.xml": {"activemq.xml": `<beans xmlns="http://www.springframework.org/schema/beans">
<broker xmlns="http://activemq.apache.org/schema/core" brokerName="a">
  <plugins>
    <simpleAuthenticationPlugin><users><authenticationUser username="ann" password="secret" groups="home"/></users></simpleAuthenticationPlugin>
    <authorizationPlugin><map><authorizationMap><authorizationEntries>
      <authorizationEntry topic="home.>" read="home" write="home" admin="home"/>
    </authorizationEntries></authorizationMap></map></authorizationPlugin>
  </plugins>
  <transportConnectors>
    <transportConnector name="mqtt" uri="mqtt+nio://PLAIN?maximumConnections=1000&amp;wireFormat.maxFrameSize=104857600"/>
    <transportConnector name="ws" uri="ws://WEB"/>
  </transportConnectors>
</broker></beans>`},
	"broker.xml": {
		"broker.xml": `<configuration xmlns="urn:activemq"><core xmlns="urn:activemq:core"><name>a</name>
  <acceptors>
    <acceptor name="artemis">tcp://PLAIN?protocols=CORE,AMQP,STOMP,HORNETQ,MQTT,OPENWIRE</acceptor>
    <acceptor name="mqtt">tcp://WEB?protocols=MQTT;useEpoll=true</acceptor>
  </acceptors>
  <security-settings><security-setting match="home.#">
    <permission type="send" roles="home"/><permission type="consume" roles="home"/>
    <permission type="createAddress" roles="home"/><permission type="createDurableQueue" roles="home"/><permission type="createNonDurableQueue" roles="home"/>
  </security-setting></security-settings>
</core></configuration>`,
		"artemis-users.properties": "ann = secret",
		"artemis-roles.properties": "home = ann",
	},
	"rabbitmq.conf": {
		"rabbitmq.conf": `listeners.tcp = none
mqtt.listeners.tcp.default = PLAIN
mqtt.allow_anonymous = false
mqtt.vhost = devices
web_mqtt.tcp.ip = 127.0.0.1
web_mqtt.tcp.port = WEB_PORT
load_definitions = definitions.json`,
		"definitions.json": `{"vhosts": [{"name": "devices"}], "users": [{"name": "ann", "password": "secret", "tags": []}],
"permissions": [{"user": "ann", "vhost": "devices", "configure": ".*", "write": ".*", "read": ".*"}],
"topic_permissions": [{"user": "ann", "vhost": "devices", "exchange": "amq.topic", "write": "^home\\.", "read": "^home\\."}]}`,
	},
}

func TestOtherBrokersFilesAreServed(t *testing.T) {
	t.Parallel()
	for config, files := range importedFiles {
		t.Run(config, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			w, err := harness.NewWeft(harness.Binary(t), dir, harness.Options{Listen: []string{"mqtt", "websocket"}, Wrap: []string{"sh", "start"}})
			must(t, err)
			plain, web := w.Address("mqtt"), w.Address("websocket")
			_, webPort, _ := net.SplitHostPort(web)
			must(t, os.WriteFile(filepath.Join(dir, "start"), []byte(`exec "$@" --config `+config+" --http "+w.HTTP), 0o600))
			for name, text := range files {
				must(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.NewReplacer("PLAIN", plain, "WEB_PORT", webPort, "WEB", web).Replace(text)), 0o600))
			}
			must(t, w.Start())
			t.Cleanup(w.Kill)

			dial(t, plain).say(raw.Hello{}.Packet()).hear("\x20\x02\x00\x05")
			s := greet(t, plain, raw.Hello{ID: "lamp", Resume: true, User: "ann", Password: "secret"}, false).subscribe("home/+/light", 1)
			s.say(raw.Packet(raw.Subscribe, raw.Number(2), raw.Text("#"), "\x00")).hear(raw.Packet(raw.SubAck, raw.Number(2), "\x80"))
			browser := paho3.NewClient(paho3.NewClientOptions().AddBroker("ws://" + web + "/ws").SetUsername("ann").SetPassword("secret"))
			must(t, finished(browser.Connect()))
			defer browser.Disconnect(0)
			must(t, finished(browser.Publish("home/hall/light", 1, true, "on")))
			s.hear(s.message(raw.QoS1, "home/hall/light", 1, "on"))
			s.subscribe("home/#", 0).hear(s.message(raw.Retain, "home/hall/light", 0, "on"))
		})
	}
}
