# Prometheus alert rules for Weft. They assume that its scrape jobs are called "weft" and "weft-detailed".
groups:
  - name: weft-brokers
    rules:
      - alert: WeftDown
        expr: up{job=~"weft|weft-detailed"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: WeftMemoryAlarm
        expr: weft_memory_alarm == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Producers on {{ $labels.instance }} wait for memory"
          description: Consumers that hold many transient messages without acknowledging them are the usual cause.
      - alert: WeftDiskAlarm
        expr: weft_disk_alarm == 1
        labels: {severity: critical}
        annotations:
          summary: "Producers on {{ $labels.instance }} wait for disk space"
      - alert: WeftDiskFillsUp
        expr: predict_linear(weft_disk_free_bytes[1h], 4 * 3600) < weft_disk_free_limit_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "At this rate, the disk of {{ $labels.instance }} is full within 4 hours"
      - alert: WeftFileDescriptorsRunOut
        expr: process_open_fds{job="weft"} > 0.8 * process_max_fds{job="weft"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses over 80% of its file descriptors"

  - name: weft-messages
    rules:
      - alert: WeftQueueHasNoConsumer
        expr: weft_queue_messages_ready > 0 and weft_queue_network_consumers == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Messages wait in {{ $labels.queue }}, which has no consumer on any broker"
          description: &explain >- # Quoted for a shell, since clients choose the names.
            weft explain --vhost '{{ reReplaceAll "'" "'\\''" $labels.vhost }}' -- '{{ reReplaceAll "'" "'\\''" $labels.queue }}'
      - alert: WeftQueueIsBehind
        expr: weft_queue_oldest_message_age_seconds > 600 and weft_queue_network_consumers > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A message in {{ $labels.queue }} on {{ $labels.instance }} has waited {{ $value | humanizeDuration }}, although there are consumers"
          description: *explain
      - alert: WeftConsumersDoNotAcknowledge
        expr: weft_queue_messages_unacknowledged > 0 and increase(weft_queue_messages_acknowledged_total[10m]) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The consumers of {{ $labels.queue }} on {{ $labels.instance }} hold messages and acknowledge none"
          description: *explain
      - alert: WeftGroupFallsBehind
        expr: weft_stream_group_lag > 10000 and deriv(weft_stream_group_lag[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The group {{ $labels.group }} falls further behind in the stream {{ $labels.stream }}"
      - alert: WeftMessagesAreDeadLettered
        expr: increase(weft_messages_dead_lettered_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has dead-lettered messages in the last 10 minutes"
      - alert: WeftMessagesAreDropped
        expr: increase(weft_messages_dropped_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "Messages on {{ $labels.instance }} expired, overflowed or were rejected, with no dead-letter exchange"

  - name: weft-network
    rules:
      - alert: WeftLinkDown
        expr: weft_link_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The link from {{ $labels.instance }} to {{ $labels.address }} is down"
          description: weft network gives the reason.
      - alert: WeftBrokersUnreachable
        expr: max by (job) (weft_network_brokers_unreachable) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} brokers are cut off from others"
          description: weft network names them. weft ctl forget removes one that is gone for good.
      - alert: WeftMessagesInDoubt
        expr: weft_network_in_doubt_messages > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has sent {{ $value }} messages to a broker that has not answered"
      - alert: WeftOutboxGrows
        expr: weft_messages_outboxed > 1000 and deriv(weft_messages_outboxed[10m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Messages for other brokers pile up on {{ $labels.instance }}"
      - alert: WeftFederationLinkDown
        expr: weft_federation_link_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The federation link of {{ $labels.name }} to the upstream {{ $labels.upstream }} is down"
      - alert: WeftShovelDown
        expr: weft_shovel_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The shovel {{ $labels.name }} on {{ $labels.instance }} is down"

  - name: weft-cells
    rules:
      - alert: WeftCellHasNoLeader
        expr: weft_cell_has_leader == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The node {{ $labels.instance }} knows of no leader, and serves no clients"
          description: Its /healthz gives the reason.
      - alert: WeftCellLacksAVoter
        expr: weft_cell_voters_reachable < weft_cell_voters and weft_cell_is_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The cell that {{ $labels.instance }} leads has only {{ $value }} of its voters"
      - alert: WeftCellElectsOften
        expr: changes(weft_cell_term[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "The cell of {{ $labels.instance }} has held more than 3 elections in 15 minutes"
