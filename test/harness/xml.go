package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// XML is an activemq.xml that either Weft or ActiveMQ can run. It names its
// addresses as ${variables}, so that both can run the same bytes side by side.
type XML struct {
	Name       string
	Attributes string // More attributes of <broker>.
	Elements   string // More XML for inside <broker>.
	// Connectors are the URIs of more transport connectors. The first, on ${NAME}, is OpenWire.
	Connectors []string
}

// Addresses gives each variable of an XML its HOST:PORT.
type Addresses map[string]string

// NewAddresses gives each name a free address.
func NewAddresses(names ...string) (_ Addresses, err error) {
	a := Addresses{}
	for _, name := range names {
		if a[name], err = FreeAddress(); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// Dials returns the XML of a duplex network connector, with ActiveMQ's defaults, to the named addresses.
func Dials(names ...string) string {
	return `<networkConnectors><networkConnector duplex="true" uri="static:(tcp://${` +
		strings.Join(names, "},tcp://${") + `})"/></networkConnectors>`
}

// HubsAndSpokes returns three spokes, a hub that dials them, and a hub that dials all four.
func HubsAndSpokes() []XML {
	return []XML{
		{Name: "spoke1"}, {Name: "spoke2"}, {Name: "spoke3"},
		{Name: "hub2", Elements: Dials("spoke1", "spoke2", "spoke3")},
		{Name: "hub1", Elements: Dials("hub2", "spoke1", "spoke2", "spoke3")},
	}
}

func (x XML) write(dir string, addresses Addresses) error {
	var connectors, properties strings.Builder
	for i, uri := range x.Connectors {
		fmt.Fprintf(&connectors, `<transportConnector name="connector%d" uri=%q/>`, i, uri)
	}
	for name, address := range addresses {
		fmt.Fprintf(&properties, "%s=%s\n", name, address)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "activemq.xml"), fmt.Appendf(nil, sharedXML, x.Name, x.Attributes, x.Elements, &connectors), 0o600),
		os.WriteFile(filepath.Join(dir, "addresses.properties"), []byte(properties.String()), 0o600),
	)
}

// Weft configures `weft serve --config activemq.xml` in dir. Call Start to run it.
func (x XML) Weft(binary, dir string, addresses Addresses) (*Weft, error) {
	w := &Weft{DataDir: filepath.Join(dir, "data")}
	if err := freeAddresses(&w.HTTP); err != nil {
		return nil, err
	}
	w.Process = Process{
		argv: []string{binary, "serve", "--config", "activemq.xml", "--data", w.DataDir, "--http", w.HTTP},
		dir:  dir, logFile: filepath.Join(dir, "weft.log"), ready: w.healthy,
	}
	return w, x.write(dir, addresses)
}

// ActiveMQ configures a real ActiveMQ in dir. Call Start to run it. See ActiveMQOptions for measured.
func (x XML) ActiveMQ(dir string, addresses Addresses, measured bool) (*ActiveMQ, error) {
	a, err := NewActiveMQ(dir, ActiveMQOptions{Measured: measured})
	if err != nil {
		return nil, err
	}
	a.OpenWire, a.STOMP = addresses[x.Name], ""
	a.ready = func() bool { return strings.Contains(a.Log(), "For help or more information") } // The last line of its start.
	return a, x.write(dir, addresses)
}

const sharedXML = `<beans xmlns="http://www.springframework.org/schema/beans"
       xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
       xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
                           http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer">
    <property name="locations" value="file:${activemq.conf}/addresses.properties"/>
  </bean>
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName=%[1]q useJmx="false" dataDirectory="${activemq.data}" %[2]s>
    <persistenceAdapter><kahaDB directory="${activemq.data}/kahadb"/></persistenceAdapter>
    %[3]s
    <transportConnectors>
      <transportConnector name="openwire" uri="tcp://${%[1]s}"/>
      %[4]s
    </transportConnectors>
  </broker>
</beans>
`
