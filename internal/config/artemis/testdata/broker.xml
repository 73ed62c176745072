<?xml version="1.0"?>
<configuration xmlns="urn:activemq" xmlns:xi="http://www.w3.org/2001/XInclude">
  <core xmlns="urn:activemq:core">
    <name>one</name>
    <persistence-enabled>true</persistence-enabled>
    <acceptors>
      <acceptor name="all">tcp://0.0.0.0:${port:61616}?anycastPrefix=q/;multicastPrefix=t/;protocols=AMQP,STOMP</acceptor>
    </acceptors>
    <connectors>
      <connector name="own">tcp://one.example:${port:61616}</connector>
    </connectors>
    <broadcast-groups>
      <broadcast-group name="announce">
        <group-address>231.7.7.7</group-address>
        <group-port>9876</group-port>
        <broadcast-period>1000</broadcast-period>
        <connector-ref>own</connector-ref>
      </broadcast-group>
    </broadcast-groups>
    <discovery-groups>
      <discovery-group name="listen">
        <group-address>231.7.7.7</group-address>
        <group-port>9876</group-port>
        <refresh-timeout>5000</refresh-timeout>
      </discovery-group>
    </discovery-groups>
    <cluster-user>peers</cluster-user>
    <cluster-password>ENC(3a34fd21b82bf2a822fa49a8d8fa115d)</cluster-password>
    <cluster-connections>
      <cluster-connection name="shop">
        <connector-ref>own</connector-ref>
        <discovery-group-ref discovery-group-name="listen"/>
      </cluster-connection>
    </cluster-connections>
    <ha-policy><primary-only/></ha-policy>
    <security-settings>
      <security-setting match="#">
        <permission type="send" roles="apps"/>
        <permission type="consume" roles="apps, admins"/>
        <permission type="manage" roles="admins"/>
      </security-setting>
      <role-mapping from="admins" to="apps"/>
    </security-settings>
    <address-settings>
      <address-setting match="#">
        <dead-letter-address>DLQ</dead-letter-address>
        <dead-letter-queue-prefix/>
        <redelivery-delay>0</redelivery-delay>
        <expiry-delay>-1</expiry-delay>
        <page-limit-bytes>-1</page-limit-bytes>
        <redistribution-delay>0</redistribution-delay>
      </address-setting>
      <address-setting match="orders.#">
        <max-size-bytes>10M</max-size-bytes>
        <address-full-policy>FAIL</address-full-policy>
        <max-delivery-attempts>3</max-delivery-attempts>
        <redelivery-delay-multiplier>2</redelivery-delay-multiplier>
        <auto-create-jms-queues>false</auto-create-jms-queues>
        <redistribution-delay>2000</redistribution-delay>
      </address-setting>
    </address-settings>
    <xi:include href="addresses.xml"/>
    <diverts>
      <divert name="large">
        <address>orders</address>
        <forwarding-address>news</forwarding-address>
        <filter string="total > 100"/>
        <exclusive>true</exclusive>
        <routing-type>MULTICAST</routing-type>
      </divert>
    </diverts>
  </core>
</configuration>
