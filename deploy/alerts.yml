# Rules for Prometheus, which scrapes each node's admin port as the job "tickwire".
# Some counters are not there until they first count, and increase() would miss that.
groups:
  - name: tickwire
    rules:
      - alert: NodeIsSilent
        expr: up{job="tickwire"} == 0
        for: 1m
        labels: { severity: page }
        annotations: { summary: "{{ $labels.instance }} does not answer" }
      - alert: NoLease
        expr: tickwire_cluster_has_lease == 0
        for: 30s
        labels: { severity: page }
        annotations: { summary: "{{ $labels.instance }} cannot reach NATS: its matches go on, but nobody can log in" }
      - alert: NoGameNode
        expr: max(tickwire_cluster_nodes{role="game"}) == 0
        for: 30s
        labels: { severity: page }
        annotations: { summary: "No game node takes players" }
      - alert: TooFewGameNodes
        expr: max(tickwire_cluster_nodes_wanted) > max(tickwire_cluster_nodes{role="game"})
        for: 10m
        labels: { severity: warn }
        annotations: { summary: "The load asks for {{ $value }} game nodes" }
      - alert: PlayersAreQueued
        expr: tickwire_queue_depth{queue="login"} > 100
        for: 5m
        labels: { severity: warn }
        annotations: { summary: "{{ $value }} players wait to be let in at {{ $labels.instance }}" }
      - alert: TicksAreLate
        expr: tickwire_tick_lateness_seconds{quantile="0.99"} > 0.02
        for: 5m
        labels: { severity: warn }
        annotations: { summary: "One tick in a hundred is over 20 ms late at {{ $labels.instance }}" }
      - alert: SettingsAreRefused
        expr: tickwire_cluster_config_refused == 1
        for: 1m
        labels: { severity: warn }
        annotations: { summary: "{{ $labels.instance }} runs with older settings; tickwire cluster nodes says why" }
      - alert: NodeWasExpelled
        expr: >-
          tickwire_nodes_expelled_total
          > (tickwire_nodes_expelled_total offset 10m or tickwire_nodes_expelled_total * 0)
        labels: { severity: warn }
        annotations: { summary: "A node's lease has run out, and its rooms have gone back to their checkpoints" }
      - alert: RoomsFail
        expr: >-
          tickwire_rooms_failed_total
          > (tickwire_rooms_failed_total offset 10m or tickwire_rooms_failed_total * 0)
        labels: { severity: warn }
        annotations: { summary: "Rooms have ended by {{ $labels.cause }}" }
      - alert: StorageFails
        expr: >-
          tickwire_storage_failures_total
          > (tickwire_storage_failures_total offset 10m or tickwire_storage_failures_total * 0)
        labels: { severity: page }
        annotations: { summary: "{{ $labels.instance }} cannot write to the database" }
      - alert: CheckpointsFail
        expr: >-
          tickwire_checkpoints_total{cause="failed"}
          > (tickwire_checkpoints_total{cause="failed"} offset 10m or tickwire_checkpoints_total{cause="failed"} * 0)
        labels: { severity: warn }
        annotations: { summary: "Rooms at {{ $labels.instance }} have no fresh checkpoints" }
      - alert: LogIsDropped
        expr: >-
          tickwire_log_lines_dropped_total
          > (tickwire_log_lines_dropped_total offset 10m or tickwire_log_lines_dropped_total * 0)
        labels: { severity: warn }
        annotations: { summary: "{{ $labels.instance }} has dropped lines of its log" }
      - alert: PacketsAreDropped
        expr: rate(tickwire_kernel_drops_total[5m]) > 10
        for: 5m
        labels: { severity: warn }
        annotations: { summary: "A socket overflows at {{ $labels.instance }}; run tickwire doctor" }
