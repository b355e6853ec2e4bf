# Prometheus alert rules for partmap. They assume a scrape job named "partmap". If it
# holds several clusters, give each one's targets a label "cluster".
groups:
  - name: partmap
    rules:
      # This needs no live node: Prometheus itself writes "up".
      - alert: PartmapClusterDown
        expr: >
          max by (job, cluster) (up{job="partmap"}) unless on (job, cluster) partmap_has_leader == 1
          or absent(up{job="partmap"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'No partmap node is known to serve'
          description: 'Every node is down, without a leader, or not scraped. "partmap doctor" tells which.'

      - alert: PartmapNodeDown
        expr: up{job="partmap"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} cannot be scraped'
          description: 'Start it, or replace it. "partmap status" shows whether the others still reach it.'

      # One node that is cut off. If all are, that is PartmapClusterDown.
      - alert: PartmapNoLeader
        expr: partmap_has_leader == 0 and on (job, cluster) partmap_has_leader == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} has no leader, and refuses reads and writes'
          description: 'The others have one. Mend the network between it and them.'

      - alert: PartmapStateMismatch
        expr: max by (job, cluster) (partmap_state_mismatch) == 1
        labels: {severity: critical}
        annotations:
          summary: 'The members'' state differs'
          description: '"partmap verify" names the member that differs. Keep a copy of its data directory, and replace it.'

      - alert: PartmapDiskLow
        expr: partmap_disk_low == 1
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} refuses writes for lack of disk space'
          description: 'Free or add space. Delete nothing inside the data directory.'

      - alert: PartmapNoSpareNode
        expr: >
          max by (job, cluster) (
            partmap_tolerated_failures and partmap_is_leader == 1 and sum without (member) (partmap_member_voter) > 1
          ) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'One more failure stops the cluster'
          description: 'Bring back or replace the missing nodes before any maintenance.'

      - alert: PartmapMemberUnreachable
        expr: partmap_member_reachable == 0 and ignoring (member) partmap_is_leader == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'The leader does not reach {{ $labels.member }}'
          description: 'Start that node, mend its network, or replace it.'

      - alert: PartmapMemberLags
        expr: partmap_member_lag_entries > 10000 and partmap_member_reachable == 1 and ignoring (member) partmap_is_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.member }} is far behind the leader'
          description: 'Check its disk, CPU and network.'

      - alert: PartmapLeaderChangesOften
        expr: increase(partmap_leader_changes_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has seen more than five leaders in 15 minutes'
          description: 'Look for a slow disk, a starved CPU or a lossy network; on a slow network raise --election-timeout.'

      - alert: PartmapSlowDisk
        expr: histogram_quantile(0.99, rate(partmap_wal_sync_duration_seconds_bucket[5m])) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} takes over 250 ms to sync its log'
          description: 'Writes wait for these syncs. Give the data directory a faster disk, or one of its own.'

      - alert: PartmapRequestsFail
        expr: rate(partmap_http_refusals_total{code=~"overloaded|internal|no_quorum|outcome_unknown"}[5m]) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} keeps answering {{ $labels.code }}'
          description: 'See "partmap status" and the node''s log.'

      - alert: PartmapBackupOverdue
        expr: time() - max by (job, cluster) (partmap_last_backup_timestamp_seconds) > 26 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'No backup has been taken in 26 hours'
          description: 'Run "partmap backup FILE", and see why the scheduled one fails.'

      # In the last three weeks, and the last fifth of its life, so that automatic renewals come first.
      - alert: PartmapCertificateEnds
        expr: >
          (partmap_certificate_end_timestamp_seconds > 0) - time()
          < clamp_max((partmap_certificate_end_timestamp_seconds - partmap_certificate_begin_timestamp_seconds) / 5, 21 * 86400)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The certificate of {{ $labels.instance }} is about to end'
          description: 'Replace the files of its --tls-cert and --tls-key, which needs no restart.'

  # Every node has a copy of the maps, and a node that is cut off has an old one. So these
  # go by the leader alone, and keep its last word for 90 s, which carries them over an election.
  # The map "(others)" is the sum of those past --metrics-maps, which "partmap doctor" names.
  - name: partmap-maps
    rules:
      - record: map:partmap_map_health:leader
        expr: >
          last_over_time(max by (job, cluster, map, figure) (
            partmap_map_health and ignoring (map, figure) partmap_is_leader == 1
          )[90s:15s])

      - alert: PartmapFailoverPaused
        expr: >
          last_over_time(max by (job, cluster, map) (
            partmap_map_failover_paused and ignoring (map) partmap_is_leader == 1
          )[90s:15s]) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'Failover is paused in map {{ $labels.map }}'
          description: 'Most of its servers are down at once. Bring them back, or move their partitions with "partmap rebalance".'

      - alert: PartmapDeadOwner
        expr: map:partmap_map_health:leader{figure="dead_owner"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'Partitions with a dead owner in map {{ $labels.map }}: {{ $value | printf "%.0f" }}'
          description: 'Nobody serves them. Start the server again, or drain it. "partmap doctor" names them.'

      - alert: PartmapUnowned
        expr: map:partmap_map_health:leader{figure="unowned"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'Partitions with no owner in map {{ $labels.map }}: {{ $value | printf "%.0f" }}'
          description: 'Nobody serves them. Have an active server for each, and run "partmap rebalance".'

      - alert: PartmapHandoffStuck
        expr: map:partmap_map_health:leader{figure="stuck_handoffs"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'Stuck handoffs in map {{ $labels.map }}: {{ $value | printf "%.0f" }}'
          description: 'See "partmap handoff list". Look at the target if it is preparing and at the owner if it is releasing, or cancel it.'

      - alert: PartmapShortOfCopies
        expr: map:partmap_map_health:leader{figure="short_of_copies"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Partitions short of copies in map {{ $labels.map }}: {{ $value | printf "%.0f" }}'
          description: 'Start dead standbys and let new ones catch up, or add the missing ones with "partmap rebalance".'

      - alert: PartmapRulesBroken
        expr: map:partmap_map_health:leader{figure="rules_broken"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Partitions that break a rule in map {{ $labels.map }}: {{ $value | printf "%.0f" }}'
          description: '"partmap plan" shows what would move, and what stands in its way.'

      - alert: PartmapDeadServers
        expr: map:partmap_map_health:leader{figure="dead_servers"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Dead servers in map {{ $labels.map }}: {{ $value | printf "%.0f" }}'
          description: 'Start them again. Drain those that are gone for good, and run "partmap server remove".'

      # Only a leader has this series, and only while it is 1.
      - alert: PartmapAutopilotBlocked
        expr: max by (job, cluster, map) (max_over_time(partmap_autopilot_blocked[5m])) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The autopilot of map {{ $labels.map }} is blocked'
          description: '"partmap autopilot" names the cause and the remedy.'
