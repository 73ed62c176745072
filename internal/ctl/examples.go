package ctl

import "strings"

// examples holds what follows "weft ctl" in each example of the help.
const examples = `add_user ann
add_user ann 'correct horse battery staple'
change_password ann
authenticate_user ann
clear_password ann
hash_password
set_user_tags ann monitoring policymaker
list_users
set_user_limits ann '{"max-connections":20,"max-channels":200}'
list_user_limits --user ann
clear_user_limits ann max-channels
add_vhost shop --description 'The web shop' --default-queue-type quorum
update_vhost_metadata shop --description 'Orders and invoices'
set_vhost_tags shop production eu
enable_vhost_deletion_protection shop
disable_vhost_deletion_protection shop
list_vhosts name description tags
set_vhost_limits -p shop '{"max-connections":500,"max-queues":100}'
list_vhost_limits --global
clear_vhost_limits -p shop
set_permissions -p shop ann '^ann\.' '.*' '.*'
set_permissions_globally ann '^$' '^$' '.*'
list_permissions -p shop
list_user_permissions ann
set_topic_permissions -p shop ann amq.topic '^orders\.' '.*'
list_topic_permissions -p shop
list_user_topic_permissions ann
clear_topic_permissions -p shop ann amq.topic
clear_permissions -p shop ann
set_policy --apply-to queues short-lived '^tmp\.' '{"message-ttl":60000}'
set_policy --apply-to exchanges federate-me '^amq\.' '{"federation-upstream-set":"all"}'
list_policies
clear_policy short-lived
set_operator_policy --apply-to queues cap '.*' '{"max-length":1000000}'
list_operator_policies
clear_operator_policy cap
set_parameter federation-upstream east '{"uri":"amqp://east.example.net"}'
set_parameter shovel mover '{"src-uri":"amqp://","src-queue":"old","dest-uri":"amqp://","dest-queue":"new"}'
list_parameters
federation_status --only-down
restart_federation_link 5f2c81d0
shovel_status --formatter json
restart_shovel mover
delete_shovel mover
clear_parameter federation-upstream east
set_global_parameter owner '{"team":"payments"}'
list_global_parameters
clear_global_parameter owner
set_cluster_name west
list_queues name messages consumers
list_queues -p shop --formatter json
list_exchanges name type policy
list_bindings source_name routing_key destination_name
list_consumers queue_name prefetch_count
purge_queue orders
delete_queue --if-empty orders
list_connections name user protocol
list_channels name messages_unacknowledged
close_connection '10.0.0.7:50312 -> 10.0.0.1:5672' 'It holds too many messages'
close_all_user_connections ann 'The password has changed'
close_all_connections -p shop --per-connection-delay 100 Maintenance
set_stream clicks --partitions 6 '{"retention.ms":"86400000"}'
list_streams
stream_status clicks
list_groups
group_status billing
delete_group billing
export_definitions definitions.json
import_definitions definitions.json
delete_user ann
delete_vhost shop
status
cluster_status --formatter json
ping --url http://hub1.example.net:15672
await_startup --timeout 30
list_feature_flags name state
enable_feature_flag all
list_deprecated_features --used
forget spoke3
drain --url http://ops@spoke3.example.net:15672
cell status
cell add d=10.0.0.4:7400
cell remove d
cell transfer-leader b
`

// examplesOf returns the examples that start with a verb's words.
func examplesOf(words string) string {
	var lines []string
	for line := range strings.SplitSeq(examples, "\n") {
		if strings.HasPrefix(line+" ", words+" ") {
			lines = append(lines, "  weft ctl "+line)
		}
	}
	return strings.Join(lines, "\n")
}
