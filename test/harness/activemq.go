package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// debianActiveMQ is where Debian's activemq package installs.
const debianActiveMQ = "/usr/share/activemq"

// ActiveMQOptions adjusts one ActiveMQ Classic broker.
type ActiveMQOptions struct {
	Name string // Empty: "activemq".
	// Elements is more XML for inside <broker>, such as NetworkConnector's.
	Elements string
	// Attributes are more attributes of <broker>.
	Attributes string
	// Connectors are more <transportConnector> elements.
	Connectors string
	// Measured runs the JVM as in production. Otherwise it is set to start fast.
	Measured bool
}

// ActiveMQ is an ActiveMQ Classic process with KahaDB. Its addresses and data outlast restarts.
type ActiveMQ struct {
	Process
	OpenWire, STOMP string // HOST:PORT.
}

// ActiveMQHome returns the installation that WEFT_ACTIVEMQ_HOME names, or else Debian's.
func ActiveMQHome() (string, error) {
	home := os.Getenv("WEFT_ACTIVEMQ_HOME")
	if home == "" {
		home = debianActiveMQ
	}
	if _, err := os.Stat(filepath.Join(home, "bin/activemq.jar")); err != nil {
		return "", fmt.Errorf("install Debian's activemq package, or set WEFT_ACTIVEMQ_HOME: %w", err)
	}
	return home, nil
}

// NewActiveMQ configures a broker that keeps its files in dir. Call Start to run it.
func NewActiveMQ(dir string, o ActiveMQOptions) (*ActiveMQ, error) {
	home, err := ActiveMQHome()
	if err != nil {
		return nil, err
	}
	java, err := exec.LookPath("java")
	if err != nil {
		return nil, err
	}
	a := &ActiveMQ{}
	if err := freeAddresses(&a.OpenWire, &a.STOMP); err != nil {
		return nil, err
	}
	tuning := []string{"-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}
	if o.Measured {
		tuning = []string{"-Xms64m", "-Xmx1g", "-XX:+UseG1GC"}
	}
	a.Process = Process{
		argv: append(append([]string{java}, tuning...),
			"-Djava.net.preferIPv4Stack=true", "-Dactivemq.home="+home, "-Dactivemq.base="+dir,
			"-Dactivemq.conf="+dir, "-Dactivemq.data="+filepath.Join(dir, "data"),
			"-jar", filepath.Join(home, "bin/activemq.jar"), "start", "xbean:file:"+filepath.Join(dir, "activemq.xml")),
		dir: dir, logFile: filepath.Join(dir, "activemq.log"),
		ready: func() bool { return accepts(a.STOMP) }, // It is opened last.
	}
	return a, errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "log4j.properties"), []byte(activeMQLogging), 0o600),
		a.Configure(o),
	)
}

// Configure rewrites activemq.xml, for the next Start. The JVM keeps its settings.
func (a *ActiveMQ) Configure(o ActiveMQOptions) error {
	if o.Name == "" {
		o.Name = "activemq"
	}
	journal := `journalMaxFileLength="4mb"`
	if o.Measured {
		journal = ""
	}
	text := fmt.Sprintf(activeMQConfig, o.Name, o.Attributes, journal, o.Elements, a.OpenWire, o.Connectors, a.STOMP)
	return os.WriteFile(filepath.Join(a.dir, "activemq.xml"), []byte(text), 0o600)
}

// NetworkConnector returns the XML with which ActiveMQ dials the addresses.
// It dials again quickly, and is otherwise as ActiveMQ's defaults have it.
func NetworkConnector(attributes string, addresses ...string) string {
	return fmt.Sprintf(`<networkConnectors><networkConnector %s uri="static:(tcp://%s)?initialReconnectDelay=200&amp;useExponentialBackOff=false"/></networkConnectors>`,
		attributes, strings.Join(addresses, ",tcp://"))
}

const activeMQConfig = `<beans xmlns="http://www.springframework.org/schema/beans"
       xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
       xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
                           http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName=%q useJmx="false" dataDirectory="data" %s>
    <persistenceAdapter><kahaDB directory="data/kahadb" %s/></persistenceAdapter>
    %s
    <transportConnectors>
      <transportConnector name="openwire" uri="tcp://%s"/>
      %s
      <transportConnector name="stomp" uri="stomp://%s"/>
    </transportConnectors>
  </broker>
</beans>
`

const activeMQLogging = `log4j.rootLogger=INFO, out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.PatternLayout
log4j.appender.out.layout.ConversionPattern=%d %-5p %m%n
`
