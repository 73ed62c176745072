<?xml version="1.0" encoding="UTF-8"?>
<beans xmlns="http://www.springframework.org/schema/beans">
  <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer">
    <property name="locations">
      <list><value>file:${activemq.base}/conf/site.properties</value></list>
    </property>
  </bean>
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="${site}" schedulerSupport="true"
          schedulePeriodForDestinationPurge="1000"
          useJmx="true">
    <destinations>
      <topic physicalName="news"/>
      <queue physicalName="orders.eu, orders.us"/>
    </destinations>
    <destinationPolicy><policyMap>
      <policyEntries>
        <policyEntry queue="orders.>" prioritizedMessages="true" memoryLimit="2 mb" gcInactiveDestinations="true">
          <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
          <deadLetterStrategy><individualDeadLetterStrategy queuePrefix="dead." processExpired="false"/></deadLetterStrategy>
        </policyEntry>
      </policyEntries>
      <defaultEntry>
        <policyEntry producerFlowControl="false">
          <pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="50"/></pendingMessageLimitStrategy>
        </policyEntry>
      </defaultEntry>
    </policyMap></destinationPolicy>
    <destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>
      <virtualTopic name="events.>" prefix="Reader.*." selectorAware="true"/>
      <compositeQueue name="in" forwardOnly="false">
        <forwardTo>
          <queue physicalName="orders.eu"/>
          <filteredDestination selector="total &gt; 100" topic="audit"/>
        </forwardTo>
      </compositeQueue>
    </virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>
    <networkConnectors>
      <networkConnector uri="static:(${peers})" duplex="true" userName="hub" password="${hub.password}" networkTTL="3">
        <dynamicallyIncludedDestinations><queue physicalName="orders.>"/></dynamicallyIncludedDestinations>
        <excludedDestinations><topic physicalName="*.private"/></excludedDestinations>
      </networkConnector>
      <networkConnector uri="masterslave:(tcp://c.example:1, tcp://d.example:1)"/>
      <!-- <networkConnector uri="static:(tcp://old.example:1)"/> -->
    </networkConnectors>
    <persistenceAdapter><kahaDB directory="${activemq.data}/kahadb"/></persistenceAdapter>
    <plugins>
      <simpleAuthenticationPlugin anonymousAccessAllowed="true">
        <users>
          <authenticationUser username="hub" password="${hub.password}" groups="brokers"/>
          <authenticationUser username="shop" password=" a&amp;b " groups="shops, readers"/>
        </users>
      </simpleAuthenticationPlugin>
      <authorizationPlugin><map><authorizationMap>
        <authorizationEntries>
          <authorizationEntry queue="orders.>" write="shops" read="readers,brokers"/>
          <authorizationEntry topic="ActiveMQ.Advisory.>" read="brokers" admin="*"/>
        </authorizationEntries>
        <tempDestinationAuthorizationEntry><tempDestinationAuthorizationEntry admin="shops"/></tempDestinationAuthorizationEntry>
      </authorizationMap></map></authorizationPlugin>
    </plugins>
    <systemUsage><systemUsage><memoryUsage><memoryUsage limit="64mb"/></memoryUsage></systemUsage></systemUsage>
    <transportConnectors>
      <transportConnector name="jms" uri="nio://127.0.0.1:${port:61616}?maximumConnections=10&amp;wireFormat.maxFrameSize=1048576&amp;wireFormat.maxInactivityDuration=0&amp;wireFormat.cacheEnabled=false"/>
      <transportConnector uri="mqtt://127.0.0.1:1883?wireFormat.maxFrameSize=1048576"/>
    </transportConnectors>
  </broker>
  <import resource="jetty.xml"/>
</beans>
