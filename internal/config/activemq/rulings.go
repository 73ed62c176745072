package activemq

import "github.com/weftmq/weft/internal/config"

// Reasons that several rulings share.
const (
	tuning     = "it tunes a part of ActiveMQ that Weft does not have"
	noJMX      = "Weft has no JMX; it has /metrics on its HTTP port"
	noAdvisory = "Weft does not send this advisory"
	noServices = "Weft runs no Java services; run them in a program of their own"
)

var storeRulings = []ruling{
	{"archiveDataLogs=false", config.Refused, "Weft keeps no archive of its journal"},
	{"*", config.Meaningless, "it tunes ActiveMQ's store; Weft's own syncs before it confirms, and checks what it reads"},
}

var deadLetterRulings = []ruling{
	{"expiration=0", config.Unsupported, "dead letters do not expire"},
	{"enableAudit maxAuditDepth maxProducersToAudit", config.Meaningless, "Weft never takes a dead letter for a duplicate"},
}

var virtualRulings = []ruling{
	{"concurrentSend transactedSend copyMessage", config.Meaningless, "all copies of a message are stored in one commit"},
	{"local=false", config.Unsupported, "a virtual topic holds across the network"},
	{"dropOnResourceLimit=false", config.Unsupported, "a full queue makes producers wait"},
}

// rulings holds, for each element, what becomes of the settings inside it that
// are not translated. A ruling with no verdict stands for an element whose
// contents are judged instead.
var rulings = map[string][]ruling{
	"broker": {
		{"persistent=true", config.Unsupported, "Weft stores persistent messages whatever this says"},
		{"deleteAllMessagesOnStartup=false", config.Unsupported, "Weft keeps its messages; remove the data directory to start empty"},
		{"populateJMSXUserID=false", config.Refused, "Weft does not stamp the sender's name, so a client could forge JMSXUserID"},
		{"useAuthenticatedPrincipalForJMSXUserID", config.Meaningless, "it only qualifies populateJMSXUserID"},
		{"messageAuthorizationPolicy", config.Refused, "Weft runs no Java class to decide who may have a message"},
		{"persistenceFactory jobSchedulerStore", config.Refused, "Weft keeps everything in its own store, on the local disk"},
		{"transportConnectorURIs networkConnectorURIs", config.Refused, "write each URI as a transportConnector or a networkConnector"},
		{"useJmx=false managementContext populateUserNameInMBeans brokerObjectName mbeanInvocationTimeout enableStatistics adminView", config.Meaningless, noJMX},
		{"start startAsync restartAllowed useShutdownHook shutdownHooks systemExitOnShutdown* useLoggingForShutdownErrors destroyApplicationContext* " +
			"networkConnectorStartAsync vmConnectorURI shutdownOn* waitForSlaveTimeout depends-on", config.Meaningless, "it concerns how a Java program starts and stops"},
		{"ioExceptionHandler", config.Meaningless, "after a failed write Weft confirms nothing, and producers wait"},
		{"adjustUsageLimits splitSystemUsageForProducersConsumers producerSystemUsage* consumerSystemUsage* dedicatedTaskRunner taskRunner* virtualThreadTaskRunner " +
			"persistenceTaskRunnerFactory persistenceThreadPriority cacheTempDestinations timeBeforePurgeTempDestinations tempDataStore tmpDataDirectory " +
			"schedulerDirectory* schedulePeriodForDiskUsageCheck diskUsageCheckRegrowThreshold maxPurgedDestinationsPerSweep storeOpenWireVersion " +
			"monitorConnectionSplits keepDurableSubsActive offlineDurableSubscriberTaskSchedule brokerId supportFailOver", config.Meaningless, tuning},
		{"useVirtualDestSubs*", config.Meaningless, "virtual topics work across a Weft network by themselves"},
		{"offlineDurableSubscriberTimeout=-1", config.Unsupported, "a durable subscription lasts until it is unsubscribed"},
		{"rejectDurableConsumers=false", config.Unsupported, "whoever may read a topic may subscribe to it durably"},
		{"useMirroredQueues=false useTempMirroredQueues=false", config.Unsupported, "Weft does not mirror queues; use a compositeQueue with forwardOnly=\"false\""},
		{"allowTempAutoCreationOnSend=false anonymousProducerAdvisorySupport=false enableMessageExpirationOnActiveDurableSubs rollbackOnlyOnAsyncException=true " +
			"maxSchedulerRepeatAllowed maxUncommittedCount maxInflatedDataSize", config.Unsupported, "Weft keeps its own behaviour and limits here"},
		{"jmsBridgeConnectors proxyConnectors services", config.Unsupported, noServices},
	},
	"services": {{"*", config.Unsupported, noServices}},
	"persistenceAdapter": {
		{"memoryPersistenceAdapter", config.Unsupported, "Weft stores persistent messages on disk whatever this says"},
		{"*", config.Refused, "Weft keeps messages in its own store, on the local disk; write <kahaDB/> to accept that"},
	},
	"kahaDB": storeRulings, "mKahaDB": storeRulings, "levelDB": storeRulings, "amqPersistenceAdapter": storeRulings, "kahaPersistenceAdapter": storeRulings,
	"systemUsage": {
		{"sendFailIfNoSpace=false sendFailIfNoSpaceAfterTimeout=0", config.Unsupported, "when space is short producers wait, and their sends do not fail"},
		{"storeUsage tempUsage jobSchedulerUsage", config.Unsupported, "Weft uses the disk until limits.free_disk is left, and then producers wait"},
		{"*", config.Meaningless, tuning},
	},
	"memoryUsage": {{"percentOfJvmHeap", config.Meaningless, "there is no Java heap; Weft's limit is 40% of the memory"}},
	"sslContext": {
		{"crlPath", config.Refused, "Weft does not check lists of revoked certificates"},
		{"keyStoreAlgorithm trustStoreAlgorithm secureRandomAlgorithm", config.Meaningless, "it picks one of Java's implementations"},
	},
	"transportConnector": {
		{"updateClusterClients=false rebalanceClusterClients=false updateClusterClientsOnRemove=false updateClusterFilter publishedAddressPolicy",
			config.Unsupported, "Weft does not tell clients of other brokers; list them all in the failover: URL"},
		{"allowLinkStealing=false", config.Unsupported, "a second connection with the same client id is refused, except that in MQTT it always takes over"},
		{"maximumConsumersAllowedPerConnection maximumProducersAllowedPerConnection", config.Unsupported, "Weft keeps its own limits here"},
		{"autoStart=true", config.Refused, "Weft would open this listener; remove the connector"},
		{"auditNetworkProducers disableAsyncDispatch enableStatusMonitor displayStackTrace warnOnRemoteClose taskRunnerFactory", config.Meaningless, tuning},
	},
	"networkConnector": {
		{"autoStart=true", config.Refused, "Weft would open this link; remove the connector"},
		{"destinationFilter=>", config.Refused, "without it more would cross the link; list the destinations in dynamicallyIncludedDestinations"},
		{"remoteUserName remotePassword", config.Refused, "write the other broker's user as userName and password"},
		{"bridgeTempDestinations=true", config.Unsupported, "temporary destinations always cross a link"},
		{"dynamicOnly=false", config.Unsupported, "messages are kept for another broker's durable subscribers even while they are offline"},
		{"useCompression=false", config.Unsupported, "links are not compressed"},
		{"advisoryForFailedForward=false", config.Unsupported, noAdvisory},
		{"conduit* decreaseNetworkConsumerPriority consumerPriorityBase suppressDuplicate* prefetchSize advisoryPrefetchSize advisoryAckPercentage alwaysSyncSend " +
			"dispatchAsync checkDuplicateMessagesOnDuplex syncDurableSubs useVirtualDestSubs gcDestinationViews gcSweepTime clientIdToken useBrokerNameAsIdSees " +
			"brokerName brokerURL localUri durableDestinations", config.Meaningless, "a Weft network follows consumers and selectors, and repeats nothing, with no tuning"},
	},
	optionsName: {
		{"jms.*", config.Meaningless, "it is an option of clients, which ActiveMQ's listener ignores too"},
		{"wantClientAuth=false", config.Meaningless, "Weft asks for a client's certificate only with needClientAuth, and logs it in by password"},
		{"needClientAuth=false", config.Refused, "it needs an ssl listener"},
		{"maxReconnectAttempts startupMaxReconnectAttempts initialReconnectDelay maxReconnectDelay useExponentialBackOff backOffMultiplier minConnectTime " +
			"reconnectDelay* timeout connectionTimeout", config.Unsupported, "Weft dials for ever, with pauses of its own"},
		{"randomize=false priorityBackup=false priorityURIs backup=false", config.Unsupported, "Weft tries the addresses in their order, and stays with the one that answers"},
		{"wireFormat.maxInactivityDuration* maxInactivityDuration* useInactivityMonitor useKeepAlive defaultHeartBeat hbGracePeriodMultiplier soTimeout soWriteTimeout " +
			"connectAttemptTimeout protocolDetectionTimeOut websocket.*", config.Unsupported, "Weft keeps its own timeouts; a client may ask for others"},
		{"defaultKeepAlive=0", config.Unsupported, "an MQTT client that asks for no keep-alive has none"},
		{"subscriptionStrategy", config.Unsupported, "an MQTT session has one queue, whose messages cross a network as those of virtual topics do"},
		{"activeMQSubscriptionPrefetch", config.Unsupported, "an MQTT client is sent up to 1,024 messages ahead; mqtt.in_flight in a weft.toml changes that"},
		{"publishDollarTopics=false", config.Unsupported, "as MQTT prescribes, a filter that starts with a wildcard matches no topic that starts with $"},
		{"wireFormat.* socketBufferSize ioBufferSize tcpNoDelay keepAlive soLinger backlog daemon closeAsync threadName trace logWriterName dynamicManagement " +
			"startLogging jmxPort useQueueForAccept reuseAddress stackSize diffServ typeOfService maxConnectionThreadPoolSize updateURIsSupported", config.Meaningless, tuning},
	},
	"policyEntry": {
		{"advisoryFor* advisoryWhenFull=false sendAdvisoryIfNoConsumers=false includeBodyForAdvisory=false", config.Unsupported, noAdvisory},
		{"queuePrefetch queueBrowserPrefetch topicPrefetch durableTopicPrefetch usePrefetchExtension=true", config.Unsupported, "a consumer gets the prefetch that its client asks for"},
		{"subscriptionRecoveryPolicy alwaysRetroactive=false", config.Unsupported, "a new subscriber gets no earlier messages"},
		{"slowConsumerStrategy", config.Unsupported, "a slow consumer is not disconnected; it slows nobody else"},
		{"sendFailIfNoSpace=false sendFailIfNoSpaceAfterTimeout=0", config.Unsupported, "when space is short producers wait, and their sends do not fail"},
		{"dispatchPolicy strictOrderDispatch=false useConsumerPriority=true consumersBeforeDispatchStarts=0 timeBeforeDispatchStarts=0",
			config.Unsupported, "consumers of the highest priority take turns, from the first message on"},
		{"messageEvictionStrategy", config.Unsupported, "at the pending limit the oldest message is dropped"},
		{"messageInterceptorStrategy", config.Refused, "Weft runs no Java class to vet messages"},
		{"networkBridgeFilterFactory", config.Meaningless, "in a Weft network messages always return to where the consumers are"},
		{"persistJMSRedelivered", config.Meaningless, "Weft always flags what it may have delivered before a crash"},
		{"pendingQueuePolicy pendingSubscriberPolicy pendingDurableSubscriberPolicy pendingMessageLimitStrategy deadLetterStrategy", "", ""},
		{"enableAudit max* cursorMemoryHighWaterMark storeUsageHighWaterMark useCache lazyDispatch optimize* doOptimzeMessageStorage reduceMemoryFootprint " +
			"expireMessagesPeriod minimumMessageSize blockedProducerWarningInterval messageGroupMapFactory* gcWithNetworkConsumers sendDuplicateFromStoreToDLQ " +
			"useTopicSubscriptionInflightStats advanced*", config.Meaningless, tuning},
	},
	"pendingQueuePolicy":             {{"fileQueueCursor storeCursor", config.Meaningless, "a backlog goes to disk anyway"}},
	"pendingSubscriberPolicy":        {{"fileCursor", config.Meaningless, "a backlog goes to disk anyway"}},
	"pendingDurableSubscriberPolicy": {{"fileDurableSubscriberCursor storeDurableSubscriberCursor", config.Meaningless, "a backlog goes to disk anyway"}},
	"pendingMessageLimitStrategy":    {{"*", config.Unsupported, "nothing is dropped for a slow subscriber; use constantPendingMessageLimitStrategy"}},
	"sharedDeadLetterStrategy":       deadLetterRulings, "individualDeadLetterStrategy": deadLetterRulings, "discarding": deadLetterRulings,
	"virtualTopic": virtualRulings, "compositeQueue": virtualRulings, "compositeTopic": virtualRulings,
	"destinationInterceptors":          {{"mirroredQueue", config.Unsupported, "Weft does not mirror queues; use a compositeQueue with forwardOnly=\"false\""}},
	"virtualSelectorCacheBrokerPlugin": {{"*", config.Meaningless, tuning}},
	"plugins": {
		{"statisticsBrokerPlugin", config.Unsupported, "Weft does not answer on ActiveMQ.Statistics; it has /metrics on its HTTP port"},
		{"loggingBrokerPlugin traceBrokerPathPlugin udpTraceBrokerPlugin multicastTraceBrokerPlugin connectionDotFilePlugin destinationDotFilePlugin",
			config.Unsupported, "Weft does not trace messages"},
		{"timeStampingBrokerPlugin", config.Unsupported, "a message keeps the timestamp and expiry that its sender gave it"},
		{"redeliveryPlugin", config.Unsupported, "a message that its client gives up on goes to the dead-letter queue at once"},
		{"discardingDLQBrokerPlugin", config.Unsupported, "dead letters are kept; a policyEntry with a discarding deadLetterStrategy drops them"},
		{"runtimeConfigurationPlugin", config.Unsupported, "Weft reads the file again on SIGHUP, not by itself"},
		{"forcePersistencyModeBrokerPlugin", config.Refused, "Weft stores only the messages that their senders mark as persistent"},
		{"*", config.Refused, "Weft cannot run this plug-in, which may be what keeps clients out"},
	},
	"PropertiesLoginModule": {
		{"decrypt=false", config.Refused, "encrypted passwords cannot be decrypted"},
		{"reload=false", config.Unsupported, "Weft reads the files again on SIGHUP, not by itself"},
		{"debug", config.Meaningless, "Weft logs each refused login"},
	},
	"GuestLoginModule": {{"debug", config.Meaningless, "Weft logs each refused login"}},
}
