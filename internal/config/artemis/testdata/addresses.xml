<addresses xmlns="urn:activemq:core">
  <address name="orders">
    <anycast>
      <queue name="orders" max-consumers="4" exclusive="false"/>
      <queue name="spare"><durable>false</durable></queue>
    </anycast>
  </address>
  <address name="news">
    <multicast>
      <queue name="urgent"><filter string="AMQPriority > 4 AND kind &lt;> 'AMQSize'"/></queue>
    </multicast>
  </address>
</addresses>
