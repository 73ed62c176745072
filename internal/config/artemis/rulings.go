package artemis

import "github.com/weftmq/weft/internal/config"

const (
	tunesJVM     = "it tunes a part of Artemis that Weft does not have"
	noGroupRules = "Weft keeps each group with one consumer across the cluster, until that consumer leaves or the group is closed"
	noJava       = "Weft runs no Java classes, and this one may guard or change messages; remove it once nothing depends on it"
)

var queueRulings = []ruling{
	{"group-* default-group-*", config.Unsupported, noGroupRules},
	{"last-value=false last-value-key last-value-queue=false default-last-value-queue=false default-last-value-key", config.Unsupported, "Weft has no last-value queues: every message is kept"},
	{"non-destructive=false default-non-destructive=false", config.Refused, "Weft removes a message once it is acknowledged; have these consumers browse instead, and remove this"},
	{"purge-on-no-consumers=false default-purge-on-no-consumers=false", config.Unsupported, "a queue keeps its messages while it has no consumer"},
	{"consumers-before-dispatch=0 delay-before-dispatch=-1 default-consumers-before-dispatch=0 default-delay-before-dispatch=-1", config.Unsupported, "Weft delivers to the first consumer at once"},
}

var scaleDown = []ruling{{"scale-down", config.Unsupported, `a broker that stops keeps its messages; run "weft ctl drain" to hand them to the others`}}

// rulings is keyed by the parent's name.
var rulings = map[string][]ruling{
	"configuration": {{"jms", config.Unsupported, "Weft does not declare these destinations; move them into <addresses>"}},
	"core": {
		{"ha-policy broker-plugins broker-connections", "", ""},
		{"persistence-enabled=true", config.Translated, "Weft stores durable messages all the same"},
		{"journal-datasync=true journal-sync-transactional=true journal-sync-non-transactional=true large-message-sync=true", config.Translated, "Weft syncs before it confirms, all the same"},
		{"persist-id-cache=true", config.Translated, "Weft stores the key of a durable message all the same"},
		{"journal-retention-directory", config.Refused, "Weft keeps no history of its journal to replay; remove this once you can do without"},
		{"store=", config.Refused, "Weft stores on the local disk, and not in a database; remove this, and give it a disk that lasts"},
		{"persist-delivery-count-before-delivery=false", config.Unsupported, "after a crash Weft flags what may have been delivered, without raising its count"},
		{"journal-* log-journal-write-rate paging-directory bindings-directory large-messages-directory node-manager-lock-directory create-bindings-dir create-journal-dir " +
			"page-* purge-page-folders read-whole-page max-redelivery-records", config.Meaningless, "Weft's store has one directory, and tunes itself"},
		{"max-disk-usage=100 max-disk-usage=-1", config.Unsupported, "Weft makes producers wait by the space that is free, not by a share of the disk; set min-disk-free"},
		{"global-max-messages=-1 global-max-size-percent-of-jvm-max-memory", config.Meaningless, "a backlog goes to disk by itself"},
		{"critical-analyzer* disk-scan-period thread-pool-max-size scheduled-thread-pool-max-size memory-* server-dump-interval async-connection-execution-enabled " +
			"message-expiry-* address-queue-scan-period transaction-timeout-scan-period connection-ttl-check-interval security-invalidation-interval " +
			"authentication-cache-size authorization-cache-size log-delegate-factory-class-name resolve-protocols internal-naming-prefix mirror-* mqtt-* " +
			"amqp-use-core-subscription-naming", config.Meaningless, tunesJVM},
		{"jmx-* message-counter-* metrics metrics-plugin management-* view-permission-method-match-pattern suppress-session-notifications", config.Meaningless,
			"Weft has no JMX and no management messages; its HTTP port has the API and /metrics"},
		{"configuration-file-refresh-period", config.Unsupported, "Weft reads the file again on SIGHUP"},
		{"graceful-shutdown-enabled=false graceful-shutdown-timeout", config.Unsupported, `Weft does not wait for clients to leave; run "weft ctl drain" first`},
		{"connection-ttl-override=-1", config.Unsupported, "each protocol's own heartbeats decide when a connection is dead"},
		{"transaction-timeout", config.Unsupported, "an open transaction lasts as long as its connection"},
		{"wild-card-routing-enabled=true", config.Unsupported, "wildcards always work, within what the security settings allow"},
		{"network-check-*", config.Unsupported, "Weft goes on serving when the network fails, and hands messages on when it is back"},
		{"grouping-handler", config.Unsupported, noGroupRules + ", with no handler"},
		{"bridges= federations=", config.Unsupported, "Weft does not forward these messages, so they stay in their queues; use a cluster-connection, or a shovel"},
		{"connector-services=", config.Unsupported, "Weft runs no Java classes"},
		{"resource-limit-settings=", config.Refused, "Weft does not apply these limits on users; remove them, and limit each acceptor with connectionsAllowed"},
		{"connection-routers=", config.Refused, "Weft does not route or turn away connections by these rules; remove them once nothing depends on them"},
		{"remoting-incoming-interceptors= remoting-outgoing-interceptors=", config.Refused, noJava},
		{"populate-validated-user=false reject-empty-validated-user=false", config.Refused, "Weft does not stamp messages with their sender's name; remove this once no consumer trusts that"},
		{"literal-match-markers system-property-prefix", config.Refused, "it changes what other settings mean, and Weft does not follow it; remove it"},
	},
	"ha-policy": {{"live-only primary-only", "", ""}},
	"live-only": scaleDown, "primary-only": scaleDown,
	"broker-plugins":     {{"broker-plugin", "", ""}},
	"broker-connections": {{"amqp-connection", config.Refused, "Weft does not forward over AMQP connections, and will not run as if it did; remove this, or use a cluster-connection"}},
	"broker-plugin": {
		{"class-name=org.apache.activemq.artemis.core.server.plugin.impl.LoggingActiveMQServerPlugin", config.Refused, noJava},
		{"property", config.Meaningless, "Weft runs no plugins, and has a log of its own"},
	},
	"security-settings":  {{"security-setting-plugin", config.Refused, "Weft reads rights only from this file; write them as security-setting elements"}},
	"wildcard-addresses": {{"routing-enabled=true enabled=true", config.Unsupported, "wildcards always work, within what the security settings allow"}},
	"divert": {
		{"transformer transformer-class-name", config.Refused, noJava},
		{"routing-name", config.Meaningless, "each broker applies its own diverts, to what its own clients send"},
	},
	"queue": append([]ruling{
		{"user", config.Meaningless, "a queue has no owner in Weft"},
		{"enabled=true", config.Unsupported, "the queue gets messages all the same"},
	}, queueRulings...),
	"address-setting": append([]ruling{
		{"page-size-bytes page-max-cache-size max-read-page-* prefetch-page-* initial-queue-buffer-size default-consumer-window-size", config.Meaningless, tunesJVM},
		{"message-counter-history-day-limit management-* enable-metrics", config.Meaningless, "Weft's HTTP port has the API and /metrics"},
		{"auto-delete-addresses=false auto-delete-addresses-* auto-delete-jms-topics", config.Meaningless, "an address is nothing but its queues in Weft"},
		{"auto-delete-jms-queues=false auto-delete-created-queues=false auto-delete-queues-message-count=0 auto-delete-queues-skip-usage-check=false", config.Unsupported,
			"Weft deletes only a queue that a client made, that is empty, and that has auto-delete-queues"},
		{"config-delete-queues=OFF config-delete-addresses=OFF config-delete-diverts", config.Unsupported, "a queue that leaves the file stays until you delete it; a divert goes at the next start"},
		{"slow-consumer-threshold=-1 slow-consumer-*", config.Unsupported, "Weft does not watch for slow consumers, which slow no one else"},
		{"max-size-bytes-reject-threshold=-1 disk-full-policy", config.Unsupported, "producers wait, and are not refused"},
		{"retroactive-message-count=0", config.Unsupported, "a new queue gets only what is sent after it is made"},
		{"enable-ingress-timestamp=false", config.Unsupported, "Weft adds no such property"},
	}, queueRulings...),
	"discovery-group": {
		{"initial-wait-timeout", config.Meaningless, "Weft starts at once, and links to each broker when it is heard"},
		{"local-bind-port", config.Meaningless, "a group is heard on its own port"},
	},
	"cluster-connection": {
		{"use-duplicate-detection=true", config.Translated, "Weft hands each message over exactly once all the same"},
		{"retry-interval* max-retry-interval initial-connect-attempts reconnect-attempts", config.Meaningless, "Weft dials again for as long as it knows the address, at its own pace"},
		{"check-period connection-ttl call-* notification-* topology-scanner-attempts min-large-message-size confirmation-window-size producer-window-size client-id",
			config.Meaningless, "Weft's links have their own heartbeats and windows"},
		{"scale-down-connector", config.Unsupported, `run "weft ctl drain" to hand a broker's messages to the others`},
	},
	"PropertiesLoginModule": {{"debug", config.Meaningless, tunesJVM}, {"reload=false", config.Translated, "Weft reads the users and roles again on SIGHUP"}},
	"GuestLoginModule":      {{"debug", config.Meaningless, tunesJVM}},
}

var optionRulings = []ruling{
	{"tcp* useEpoll useKQueue useNio remotingThreads nioRemotingThreads batchDelay directDeliver backlog writeBuffer* amqpCredits amqpLowCredits amqpMinCredits " +
		"amqpMinLargeMessageSize suppressInternalManagementObjects sslProvider forceSSLParameters handshake-timeout connect-timeout-millis quietPeriod shutdownTimeout " +
		"useGlobalWorkerPool useNioGlobalWorkerPool actorThresholdBytes openwireMaxPacketChunkSize openwireDestinationCacheSize stompConsumer* stompMinLargeMessageSize " +
		"amqpUseCoreSubscriptionNaming clusterConnection", config.Meaningless, tunesJVM},
	{"connectionTtl* connectionTTL heartBeatToConnectionTtlModifier amqpIdleTimeout maxInactivityDuration* useKeepAlive", config.Unsupported,
		"each protocol's own heartbeats decide when a connection is dead"},
	{"maxFrameSize stompMaxFramePayloadLength webSocket* stompEnableMessageId stomp-enable-message-id disableStompServerHeader", config.Unsupported,
		"Weft has its own frame limits and headers"},
	{"defaultMqttSessionExpiryInterval=-1 serverKeepAlive maximumPacketSize receiveMaximum topicAliasMaximum closeMqttConnectionOnPublishAuthorizationFailure=true allowLinkStealing=true",
		config.Unsupported, "MQTT has Weft's limits and the table [mqtt] of a weft.toml, for all listeners together"},
	{"keyStoreAlias", config.Meaningless, "the store must hold one private key, and Weft uses that"},
	{"crlPath", config.Refused, "Weft reads no revocation list; remove this, once the trust store holds only what is to be trusted"},
	{"securityDomain saslLoginConfigScope", config.Refused, "all acceptors share the realm that bootstrap.xml names; remove this, and list these users there"},
	{"socksEnabled=false proxyProtocolEnabled=false", config.Refused, "Weft speaks neither SOCKS nor the PROXY protocol; connect directly, and remove this"},
	{"amqpDuplicateDetection=true", config.Translated, "Weft always detects duplicates"},
	{"sslAutoReload=false", config.Translated, "Weft reads the certificates again on SIGHUP"},
	{"trustAll=false", config.Refused, "Weft always checks a certificate; give trustStorePath instead"},
	{"virtualTopicConsumerWildcards", config.Unsupported, "these queues get nothing from their topics; have the consumers read TOPIC::QUEUE instead"},
	{"router", config.Refused, "Weft does not route or turn away connections; remove this"},
}
