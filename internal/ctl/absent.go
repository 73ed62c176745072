package ctl

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// absentVerbs are those of rabbitmqctl that Weft lacks, with what to do instead.
var absentVerbs = []struct{ verbs, advice string }{
	{"stop shutdown stop_app start_app", "run `weft serve` to start a broker, and send it SIGTERM to stop it"},
	{"wait", "use `weft ctl await_startup`"},
	{"reset force_reset", "stop the broker, and remove its data directory"},
	{
		"join_cluster update_cluster_nodes rename_cluster_node change_cluster_node_type force_boot force_standalone_khepri_boot await_online_nodes",
		"brokers join a network by the links in their configuration, in any order; `weft network` shows them. For replicas, see `weft ctl help cell`",
	},
	{"forget_cluster_node", "use `weft ctl forget BROKER` for a broker that is gone, `weft ctl drain` for one that runs, or `weft ctl cell remove NAME` for a node of a cell"},
	{"sync_queue cancel_sync_queue remove_classic_queue_mirroring_from_policies", "ha-* keys have no effect; a cell replicates every durable queue, and its nodes catch up by themselves"},
	{"eval eval_file exec force_gc environment", "there is no Erlang runtime; `weft config check FILE` shows the settings"},
	{"encode decode encrypt_conf_value decrypt_conf_value list_ciphers list_hashes", "values are not encrypted; keep a secret in a file or in the environment"},
	{
		"set_vm_memory_high_watermark set_disk_free_limit set_log_level activate_free_disk_space_monitoring deactivate_free_disk_space_monitoring",
		"limits and the log's level are set in the configuration file",
	},
	{"rotate_logs", "the log goes to standard error"},
	{"trace_on trace_off", "messages are not traced; bind a queue to the exchange instead"},
	{"suspend_listeners resume_listeners", "listeners are open while the broker runs; a max-connections of 0 in set_vhost_limits keeps new clients out"},
	{"restart_vhost reconcile_vhosts list_unresponsive_queues", "virtual hosts and queues are not processes that can fail alone"},
	{"node_health_check report", "use `weft ctl status` or `weft ctl ping`"},
	{"version", "use `weft version`, or `weft ctl status` for the broker's"},
	{"autocomplete", "use `weft completion SHELL`"},
}

// refuseVerb runs when the arguments name no verb of Weft's.
func refuseVerb(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fail(exitUsage, "name a command, such as list_queues; `weft ctl help` lists them")
	}
	if args[0] == "help" {
		topic, _, err := cmd.Find(args[1:])
		if err != nil {
			return err
		}
		return topic.Help()
	}
	for _, absent := range absentVerbs {
		if slices.Contains(strings.Fields(absent.verbs), args[0]) {
			return fail(exitUsage, "rabbitmqctl's %s has no meaning in Weft: %s", args[0], absent.advice)
		}
	}
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		return fail(exitUsage, "there is no command %q; did you mean %s?", args[0], strings.Join(similar, " or "))
	}
	return fail(exitUsage, "there is no command %q; `weft ctl help` lists them", args[0])
}
