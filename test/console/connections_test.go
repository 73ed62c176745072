//go:build interop

package console_test

import (
	"crypto/tls"
	"html"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	amqp10 "github.com/Azure/go-amqp"
	mqtt "github.com/eclipse/paho.mqtt.golang"
	xmpp "github.com/xmppo/go-xmpp"

	"github.com/weftmq/weft/test/harness"
)

func TestClientsOfEachProtocolAreListedByTheirOwnNames(t *testing.T) {
	t.Parallel()
	const markup = "<img src=x onerror=alert(1)>"
	w := harness.Serve(t, harness.Options{Listen: []string{"mqtt", "stomp", "xmpp"}})
	channel(t, w.URL(), "AMQP 0-9-1 "+markup)

	container, err := amqp10.Dial(t.Context(), w.URL(), &amqp10.ConnOptions{ContainerID: "AMQP 1.0 " + markup})
	must(t, err)
	defer func() { _ = container.Close() }()

	device := mqtt.NewClient(mqtt.NewClientOptions().AddBroker("tcp://" + w.Address("mqtt")).SetClientID("MQTT " + markup))
	connected := device.Connect()
	<-connected.Done()
	must(t, connected.Error())
	defer device.Disconnect(0)

	stomp, err := net.Dial("tcp", w.Address("stomp"))
	must(t, err)
	defer func() { _ = stomp.Close() }()
	_, err = stomp.Write([]byte("CONNECT\naccept-version:1.2\nhost:/\nclient-id:STOMP " + markup + "\n\n\x00"))
	must(t, err)

	chat, err := xmpp.Options{
		Host: w.Address("xmpp"), User: "guest@localhost", Password: "guest", Resource: html.EscapeString("XMPP " + markup), // The client does not escape it.
		NoTLS: true, StartTLS: true, TLSConfig: &tls.Config{InsecureSkipVerify: true},
	}.NewClient()
	must(t, err)
	defer func() { _ = chat.Close() }()

	visitAsGuest(t, w.HTTP).do("findEachClient", with{"markup": markup})
}

func TestAConnectionIsClosedThroughAProxyThatServesTwoBrokers(t *testing.T) {
	t.Parallel()
	w, mux := harness.Serve(t, harness.Options{}), http.NewServeMux()
	ch := channel(t, w.URL(), "billing")
	for prefix, behind := range map[string]*harness.Weft{"/first": w, "/second": harness.Serve(t, harness.Options{})} {
		mux.Handle(prefix+"/", http.StripPrefix(prefix, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: behind.HTTP})))
	}
	proxy := httptest.NewServer(mux)
	t.Cleanup(proxy.Close)
	b := visitAsGuest(t, proxy.Listener.Addr().String()+"/first")
	b.do("see", with{"at": "/second/", "text": "See where your messages go."})
	b.do("logIn", with{"user": "guest", "password": "guest"})
	b.do("see", with{"at": "/first/", "text": "All is well."})
	b.do("closeConnection", with{"client": "billing"})
	harness.Eventually(t, "the client to be disconnected", ch.IsClosed)
}
