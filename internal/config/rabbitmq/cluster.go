package rabbitmq

import (
	"regexp"
	"strings"

	"github.com/weftmq/weft/internal/config"
)

// readCluster judges a file for several nodes. With no cell they would run as brokers that know nothing of each other.
func (r *reader) readCluster() {
	verdict, reason := r.Config.Cell.Replaces("remove this key")
	backend := r.byKey["cluster_formation.peer_discovery_backend"]
	if backend != nil && !backend.used && !strings.Contains(backend.value, "classic") {
		r.note(r.take(backend.key), verdict, reason)
		return
	}
	for i, node := range r.takeUnder("cluster_formation.classic_config.nodes") {
		if i == 0 && !r.Config.Cell.Enabled() {
			r.note(node, config.Meaningless, "Weft runs as one broker")
		} else {
			r.note(node, verdict, reason)
		}
	}
}

// copyKeys matches the keys that say how many copies to keep, which one RabbitMQ node accepts too.
var copyKeys = regexp.MustCompile(`^(cluster_formation\.target_cluster_size_hint|quorum_queue\.(initial_cluster_size|[\w.]*target_group_size)|` +
	`default_policies\..*\.(ha_mode|ha_params|target_group_size)|default_queue_type)$`)

func (r *reader) readCopies() {
	for _, s := range r.settings {
		if !copyKeys.MatchString(s.key) || r.byKey[s.key] != s || s.value == "1" || s.key == "default_queue_type" && r.Config.Catalog.DefaultQueueType != "quorum" {
			continue
		}
		if s.used = true; r.Config.Cell.Enabled() {
			r.note(s, config.Translated, "the cell keeps every durable queue on all its nodes")
		} else {
			r.note(s, config.Unsupported, "a single broker keeps one copy of each queue; for more, "+config.HowToReplicate)
		}
	}
}
