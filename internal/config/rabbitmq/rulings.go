package rabbitmq

import (
	"regexp"
	"strings"

	"github.com/weftmq/weft/internal/config"
)

// ruling says what becomes of the settings that match and that nothing has read.
type ruling struct {
	// The pattern is matched against KEY=VALUE, from its start to the end of a word.
	pattern *regexp.Regexp
	verdict config.Verdict
	reason  string
}

func rule(pattern string, verdict config.Verdict, reason string) ruling {
	return ruling{regexp.MustCompile(`^(?:` + pattern + `)(?:[.=]|$)`), verdict, reason}
}

const (
	asWeftDoes    = "it is what Weft does anyway"
	onlyPasswords = "only MQTT's clients can log in by certificate, with mqtt.ssl_cert_login"
	tlsOptions    = `(ssl_options|management\.ssl|management\.listener\.ssl_opts|web_(stomp|mqtt)\.ssl)`
)

// rulings is read from the top, so the harmless values of a key come before its refusal.
var rulings = []ruling{
	rule(`(http_dispatch\.)?auth_backends\.\d+(\.auth[nz])?=(internal|rabbit_auth_backend_internal)$`, config.Meaningless, asWeftDoes),
	rule(`auth_mechanisms\.\w+=(PLAIN|AMQPLAIN|ANONYMOUS)$`, config.Meaningless, "it does not change the password mechanisms that Weft offers"),
	rule(`password_hashing_module=rabbit_password_hashing_sha256$`, config.Meaningless, asWeftDoes),
	rule(`credential_validator\.validation_backend=rabbit_credential_validator_accept_everything$`, config.Meaningless, asWeftDoes),
	rule(`((web_)?(stomp|mqtt)\.)?proxy_protocol=(false|off)$|management\.(oauth_enabled|disable_basic_auth|restrictions\.[\w.]+)=false$`, config.Meaningless, asWeftDoes),
	rule(`prevent_startup_if_node_was_reset=false$|ssl_options=none$|listeners\.ssl=none$|`+tlsOptions+`\.crl_check=false$`, config.Meaningless, asWeftDoes),

	rule(`(http_dispatch\.)?auth_backends`, config.Refused, "Weft checks passwords and permissions only against its own users"),
	rule(`management\.disable_basic_auth`, config.Refused, "Weft's HTTP API takes only a name and a password"),
	rule(`management\.restrictions\.operator_policy_changes`, config.Refused, "an administrator can always change operator policies"),
	rule(`credential_validator\.validation_backend`, config.Refused, "Weft does not check the strength of new passwords"),
	rule(`((web_)?(stomp|mqtt)\.)?proxy_protocol`, config.Refused, "Weft does not read the PROXY protocol, so it would take each client for the proxy"),
	rule(`mqtt\.ssl_cert_client_id_from`, config.Refused, "Weft does not compare a client's identifier with its certificate"),
	rule(`trust_store|`+tlsOptions+`\.(crl_\w+|psk_identity|cacerts|cert|key)`, config.Refused, "Weft takes certificates only from certfile, keyfile and cacertfile, and checks no revocation list"),
	rule(`web_(stomp|mqtt)\.allow_origins`, config.Refused, "Weft has no list of allowed origins"),
	rule(`definitions\.https`, config.Refused, "Weft reads definitions only from files"),
	rule(`prevent_startup_if_node_was_reset`, config.Refused, "Weft starts on an empty data directory"),

	// Without these Weft admits fewer clients, not more. The keys that would turn the backends on are refused above.
	rule(`auth_(ldap|http|oauth2|cache)|credential_validator|definitions\.tls`, config.Meaningless, "it tunes a backend that Weft does not have"),
	rule(`auth_mechanisms|ssl_cert_login_\w+|stomp\.ssl_cert_login=true`, config.Unsupported, onlyPasswords),
	rule(`management\.(oauth_\w+|enable_uaa|uaa_\w+)`, config.Unsupported, "Weft's HTTP API takes only a name and a password"),
	rule(`default_users`, config.Unsupported, "Weft makes no users for new virtual hosts; put them in the definitions"),
	rule(`default_policies|default_limits`, config.Unsupported, "new virtual hosts lack these limits; put operator policies and limits in the definitions"),

	rule(tlsOptions+`\.(certfile|keyfile|cacertfile|verify|fail_if_no_peer_cert|versions|ciphers|password)`, config.Meaningless, "no listener uses these TLS options"),
	rule(tlsOptions+`\.depth`, config.Unsupported, "Weft sets no limit of its own on the length of a chain of certificates"),
	rule(tlsOptions+`|ssl_handshake_timeout|ssl_allow_poodle_attack`, config.Meaningless, "it tunes Erlang's TLS; Weft never renegotiates, and orders the ciphers itself"),
	rule(`amqp_client\.ssl_options\.(cacert\w+|crl_check|cert(file)?|key(file)?)`, config.Refused, "upstreams and shovels take their certificates from their URIs; move it there"),
	rule(`amqp(10)?_client`, config.Unsupported, "upstreams and shovels take their TLS options from their URIs"),
	rule(`password_hashing_module`, config.Unsupported, "new passwords are hashed with SHA-256; imported hashes keep their algorithm"),
	rule(`anonymous_login_pass|(stomp|mqtt)\.(default_user|default_pass|implicit_connect)`, config.Unsupported, "a client with no name can only stand in for guest, from this machine"),
	rule(`initial_frame_max|consumer_disconnected_timeout|channel_max_per_node|consumer_max_per_channel|(session|link)_max_per_\w+|vhost_max|cluster_(exchange|queue)_limit|runtime_parameters|handshake_timeout`,
		config.Unsupported, "Weft has its own fixed limit, or none"),
	rule(`mqtt\.exchange=amq\.topic$|web_mqtt\.(ws_path|ws_frame=binary$)`, config.Meaningless, asWeftDoes),
	rule(`mqtt\.(tcp_listen_options|num_acceptors|durable_queue_type|retained_message_store\w*)|web_mqtt\.(num_acceptors|use_file_handle_cache|tcp)`, config.Meaningless, "it tunes RabbitMQ's own workings"),
	rule(`mqtt\.exchange`, config.Refused, "MQTT's topics are always those of amq.topic, where that exchange's permissions would not hold; move them and its bindings there"),
	rule(`mqtt\.(max_packet_size_\w+|max_connections|topic_alias_maximum|login_timeout|mailbox_soft_limit)`, config.Unsupported, "Weft has its own limits, and drops nothing for a slow subscriber"),
	rule(`(web_)?mqtt`, config.Unsupported, "Weft's MQTT has no such setting"),
	rule(`web_amqp|stream|prometheus`, config.Unsupported, "Weft opens no such port; its metrics are at /metrics on the HTTP port"),
	rule(`amqp1_0`, config.Unsupported, "Weft serves AMQP 1.0 on every AMQP listener, with its own addresses and settings"),
	rule(`(web_)?stomp`, config.Unsupported, "Weft's STOMP has ActiveMQ's destinations and settings"),
	rule(`management\.(path_prefix|cors|csp|hsts|headers|http_log_dir|http)`, config.Unsupported, "the HTTP API has fixed paths, headers and limits"),
	rule(`management|management_agent|collect_statistics(_interval)?`, config.Meaningless, "Weft always counts, and reads its counters when asked"),
	rule(`log`, config.Meaningless, "Weft writes one log, to standard error"),
	rule(`cluster_(formation|partition_handling|keepalive_interval)|net_ticktime|distribution|mirroring_\w+|queue_(master|leader)_locator|quorum_queue|raft|mnesia_\w+|metadata_store`,
		config.Meaningless, "it tunes a RabbitMQ cluster; in Weft a cell (--cell) replicates every durable queue, and a single broker none"),
	rule(`tcp_listen_options|num_acceptors|socket_writer|reverse_dns_lookups|erlang|hipe_compile|delegate_count|default_worker_pool_size|background_gc_\w+|sysmon_handler|`+
		`vm_memory_(high_watermark_paging_ratio|calculation_strategy)|memory_monitor_interval|queue_index_\w+|msg_store_\w+|message_store_\w+|classic_queue|`+
		`lazy_queue_\w+|vhost_restart_strategy|definitions\.hashing`, config.Meaningless, "it tunes RabbitMQ's own workings"),
	rule(`deprecated_features|product|motd_file|(cluster|node)_tags|(exchange|queue)_types|(message|channel)_interceptors?|federation|shovel|aws|event_exchange|tracing|http_dispatch`, config.Unsupported, "Weft has no such setting"),
}

// sweep names each setting that nothing has read.
func (r *reader) sweep() {
	for _, s := range r.settings {
		if !s.used {
			verdict, reason := judge(s)
			r.note(s, verdict, reason)
		}
	}
}

// judge refuses a key that it does not know, as RabbitMQ does: it may be a misspelt one that matters.
func judge(s *setting) (config.Verdict, string) {
	for _, r := range rulings {
		if r.pattern.MatchString(s.key + "=" + s.value) {
			return r.verdict, r.reason
		}
	}
	if s.key != strings.ToLower(s.key) {
		return config.Refused, "the key is unknown; keys are in lower case"
	}
	return config.Refused, "the key is unknown; check its spelling"
}
