# Each alert is silent for ten healthy minutes, and fires on the fault that follows.
# Run with: promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  # Every node of one cluster dies, and those of another lose their leader. A third only loses a node.
  - interval: 1m
    input_series:
      - {series: 'up{job="partmap",cluster="dead",instance="A"}', values: 1x9 0x20}
      - {series: 'up{job="partmap",cluster="dead",instance="B"}', values: 1x9 0x20}
      - {series: 'partmap_has_leader{job="partmap",cluster="dead",instance="A"}', values: 1x9 stale}
      - {series: 'partmap_has_leader{job="partmap",cluster="dead",instance="B"}', values: 1x9 stale}
      - {series: 'up{job="partmap",cluster="split",instance="C"}', values: 1x30}
      - {series: 'up{job="partmap",cluster="split",instance="D"}', values: 1x30}
      - {series: 'partmap_has_leader{job="partmap",cluster="split",instance="C"}', values: 1x9 0x20}
      - {series: 'partmap_has_leader{job="partmap",cluster="split",instance="D"}', values: 1x9 0x20}
      - {series: 'up{job="partmap",cluster="well",instance="E"}', values: 1x9 0x20}
      - {series: 'up{job="partmap",cluster="well",instance="F"}', values: 1x30}
      - {series: 'partmap_has_leader{job="partmap",cluster="well",instance="F"}', values: 1x30}
    alert_rule_test:
      - {alertname: PartmapClusterDown, eval_time: 9m}
      - {alertname: PartmapNoLeader, eval_time: 12m}
      - alertname: PartmapClusterDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: partmap, cluster: dead}
            exp_annotations: &down
              summary: 'No partmap node is known to serve'
              description: 'Every node is down, without a leader, or not scraped. "partmap doctor" tells which.'
          - exp_labels: {severity: critical, job: partmap, cluster: split}
            exp_annotations: *down

  # The targets themselves go, as pods do.
  - interval: 1m
    input_series:
      - {series: 'up{job="partmap",instance="A"}', values: 1x9 stale}
      - {series: 'partmap_has_leader{job="partmap",instance="A"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: PartmapClusterDown, eval_time: 9m}
      - alertname: PartmapClusterDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: partmap}
            exp_annotations: *down

  - interval: 1m
    input_series:
      - {series: 'up{job="partmap",instance="A"}', values: 1x9 0x20}
    alert_rule_test:
      - {alertname: PartmapNodeDown, eval_time: 9m}
      - alertname: PartmapNodeDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: partmap, instance: A}
            exp_annotations:
              summary: 'A cannot be scraped'
              description: 'Start it, or replace it. "partmap status" shows whether the others still reach it.'

  - interval: 1m
    input_series:
      - {series: 'partmap_has_leader{instance="A"}', values: 1x9 0x20}
      - {series: 'partmap_has_leader{instance="B"}', values: 1x30}
    alert_rule_test:
      - {alertname: PartmapNoLeader, eval_time: 9m}
      - alertname: PartmapNoLeader
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: A}
            exp_annotations:
              summary: 'A has no leader, and refuses reads and writes'
              description: 'The others have one. Mend the network between it and them.'

  - interval: 1m
    input_series:
      - {series: 'partmap_state_mismatch{instance="A"}', values: 0x9 1x20}
      - {series: 'partmap_state_mismatch{instance="B"}', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: PartmapStateMismatch, eval_time: 9m}
      - alertname: PartmapStateMismatch
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 'The members'' state differs'
              description: '"partmap verify" names the member that differs. Keep a copy of its data directory, and replace it.'

  - interval: 1m
    input_series:
      - {series: 'partmap_disk_low{instance="A"}', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: PartmapDiskLow, eval_time: 9m}
      - alertname: PartmapDiskLow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: A}
            exp_annotations:
              summary: 'A refuses writes for lack of disk space'
              description: 'Free or add space. Delete nothing inside the data directory.'

  - interval: 1m
    input_series:
      - {series: 'partmap_map_failover_paused{instance="A",map="orders"}', values: 0x9 1x20}
      - {series: 'partmap_map_failover_paused{instance="B",map="orders"}', values: 0x9 1x20}
      - {series: 'partmap_map_failover_paused{instance="cut off",map="orders"}', values: 1x30}
      - {series: 'partmap_is_leader{instance="A"}', values: 1x30}
      - {series: 'partmap_is_leader{instance="B"}', values: 0x30}
      - {series: 'partmap_is_leader{instance="cut off"}', values: 0x30}
    alert_rule_test:
      - {alertname: PartmapFailoverPaused, eval_time: 9m}
      - alertname: PartmapFailoverPaused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, map: orders}
            exp_annotations:
              summary: 'Failover is paused in map orders'
              description: 'Most of its servers are down at once. Bring them back, or move their partitions with "partmap rebalance".'

  # An election in the middle does not start the wait again, and a short block raises nothing.
  - interval: 1m
    input_series:
      - {series: 'partmap_autopilot_blocked{instance="A",map="orders"}', values: 1x9 stale}
      - {series: 'partmap_autopilot_blocked{instance="B",map="orders"}', values: _x11 1x20}
      - {series: 'partmap_autopilot_blocked{instance="A",map="brief"}', values: 1x3 stale}
    alert_rule_test:
      - {alertname: PartmapAutopilotBlocked, eval_time: 14m}
      - alertname: PartmapAutopilotBlocked
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, map: orders}
            exp_annotations:
              summary: 'The autopilot of map orders is blocked'
              description: '"partmap autopilot" names the cause and the remedy.'

  - interval: 1m
    input_series:
      - {series: 'partmap_tolerated_failures{instance="A"}', values: 1x9 0x20}
      - {series: 'partmap_member_voter{instance="A",member="A"}', values: 1x30}
      - {series: 'partmap_member_voter{instance="A",member="B"}', values: 1x30}
      - {series: 'partmap_is_leader{instance="A"}', values: 1x30}
      - {series: 'partmap_tolerated_failures{instance="cut off"}', values: 0x30}
      - {series: 'partmap_member_voter{instance="cut off",member="A"}', values: 1x30}
      - {series: 'partmap_member_voter{instance="cut off",member="B"}', values: 1x30}
      - {series: 'partmap_is_leader{instance="cut off"}', values: 0x30}
      - {series: 'partmap_tolerated_failures{cluster="alone"}', values: 0x30}
      - {series: 'partmap_member_voter{cluster="alone",member="A"}', values: 1x30}
      - {series: 'partmap_is_leader{cluster="alone"}', values: 1x30}
    alert_rule_test:
      - {alertname: PartmapNoSpareNode, eval_time: 9m}
      - alertname: PartmapNoSpareNode
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 'One more failure stops the cluster'
              description: 'Bring back or replace the missing nodes before any maintenance.'

  - interval: 1m
    input_series:
      - {series: 'partmap_member_reachable{instance="A",member="C"}', values: 1x9 0x20}
      - {series: 'partmap_is_leader{instance="A"}', values: 1x30}
      - {series: 'partmap_member_reachable{instance="B",member="C"}', values: 0x30}
      - {series: 'partmap_is_leader{instance="B"}', values: 0x30}
    alert_rule_test:
      - {alertname: PartmapMemberUnreachable, eval_time: 9m}
      - alertname: PartmapMemberUnreachable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: A, member: C}
            exp_annotations:
              summary: 'The leader does not reach C'
              description: 'Start that node, mend its network, or replace it.'

  - interval: 1m
    input_series:
      - {series: 'partmap_member_lag_entries{instance="A",member="C"}', values: 100x9 20000x20}
      - {series: 'partmap_member_reachable{instance="A",member="C"}', values: 1x30}
      - {series: 'partmap_member_lag_entries{instance="A",member="D"}', values: 20000x30}
      - {series: 'partmap_member_reachable{instance="A",member="D"}', values: 0x30}
      - {series: 'partmap_is_leader{instance="A"}', values: 1x30}
    alert_rule_test:
      - {alertname: PartmapMemberLags, eval_time: 9m}
      - alertname: PartmapMemberLags
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: A, member: C}
            exp_annotations:
              summary: 'C is far behind the leader'
              description: 'Check its disk, CPU and network.'

  - interval: 1m
    input_series:
      - {series: 'partmap_leader_changes_total{instance="A"}', values: 1x4 3x4 4+1x20}
    alert_rule_test:
      - {alertname: PartmapLeaderChangesOften, eval_time: 9m}
      - alertname: PartmapLeaderChangesOften
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: A}
            exp_annotations:
              summary: 'A has seen more than five leaders in 15 minutes'
              description: 'Look for a slow disk, a starved CPU or a lossy network; on a slow network raise --election-timeout.'

  - interval: 1m
    input_series:
      - {series: 'partmap_wal_sync_duration_seconds_bucket{instance="A",le="0.01"}', values: 0+100x9 900x20}
      - {series: 'partmap_wal_sync_duration_seconds_bucket{instance="A",le="1"}', values: 0+100x30}
      - {series: 'partmap_wal_sync_duration_seconds_bucket{instance="A",le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: PartmapSlowDisk, eval_time: 9m}
      - alertname: PartmapSlowDisk
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: A}
            exp_annotations:
              summary: 'A takes over 250 ms to sync its log'
              description: 'Writes wait for these syncs. Give the data directory a faster disk, or one of its own.'

  - interval: 1m
    input_series:
      - {series: 'partmap_http_refusals_total{instance="A",code="overloaded"}', values: 0x9 60+60x20}
      - {series: 'partmap_http_refusals_total{instance="A",code="not_found"}', values: 0+600x30}
    alert_rule_test:
      - {alertname: PartmapRequestsFail, eval_time: 9m}
      - alertname: PartmapRequestsFail
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: A, code: overloaded}
            exp_annotations:
              summary: 'A keeps answering overloaded'
              description: 'See "partmap status" and the node''s log.'

  # The clock starts at 0 here. A knows of a backup 27 hours before that, and B of one that is 26 hours old at 10m.
  - interval: 5m
    input_series:
      - {series: 'partmap_last_backup_timestamp_seconds{instance="A"}', values: -97200x16}
      - {series: 'partmap_last_backup_timestamp_seconds{instance="B"}', values: -93000x16}
    alert_rule_test:
      - {alertname: PartmapBackupOverdue, eval_time: 65m}
      - alertname: PartmapBackupOverdue
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 'No backup has been taken in 26 hours'
              description: 'Run "partmap backup FILE", and see why the scheduled one fails.'

  # A's lasts for 25 minutes. B's is ten years old, and has 22 days left.
  - interval: 1m
    input_series:
      - {series: 'partmap_certificate_begin_timestamp_seconds{instance="A"}', values: 0x30}
      - {series: 'partmap_certificate_end_timestamp_seconds{instance="A"}', values: 1500x30}
      - {series: 'partmap_certificate_begin_timestamp_seconds{instance="B"}', values: -315000000x30}
      - {series: 'partmap_certificate_end_timestamp_seconds{instance="B"}', values: 1900800x30}
      - {series: 'partmap_certificate_begin_timestamp_seconds{instance="plain"}', values: 0x30}
      - {series: 'partmap_certificate_end_timestamp_seconds{instance="plain"}', values: 0x30}
    alert_rule_test:
      - {alertname: PartmapCertificateEnds, eval_time: 19m}
      - alertname: PartmapCertificateEnds
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: warning, instance: A}
            exp_annotations:
              summary: 'The certificate of A is about to end'
              description: 'Replace the files of its --tls-cert and --tls-key, which needs no restart.'

  # A leads until it dies, and a minute later B does. C is cut off, and its copy shows trouble throughout.
  # The alert comes once, holds through the election, and ends with the trouble.
  - interval: 1m
    input_series:
      - {series: 'partmap_is_leader{instance="A"}', values: 1x14 stale}
      - {series: 'partmap_is_leader{instance="B"}', values: 0x15 1x14}
      - {series: 'partmap_is_leader{instance="C"}', values: 0x30}
      - {series: 'partmap_map_health{instance="A",map="orders",figure="dead_owner"}', values: 0x9 5x4 stale}
      - {series: 'partmap_map_health{instance="B",map="orders",figure="dead_owner"}', values: 0x9 5x9 0x10}
      - {series: 'partmap_map_health{instance="C",map="orders",figure="dead_owner"}', values: 9x30}
    alert_rule_test:
      - {alertname: PartmapDeadOwner, eval_time: 9m}
      - alertname: PartmapDeadOwner
        eval_time: 12m
        exp_alerts: &dead_owner
          - exp_labels: {severity: critical, map: orders, figure: dead_owner}
            exp_annotations:
              summary: 'Partitions with a dead owner in map orders: 5'
              description: 'Nobody serves them. Start the server again, or drain it. "partmap doctor" names them.'
      - {alertname: PartmapDeadOwner, eval_time: 15m, exp_alerts: *dead_owner}
      - {alertname: PartmapDeadOwner, eval_time: 16m, exp_alerts: *dead_owner}
      - {alertname: PartmapDeadOwner, eval_time: 20m}

  # The maps that have no series of their own raise the same alerts. Handoffs that are not stuck raise none.
  - interval: 1m
    input_series:
      - {series: 'partmap_is_leader{instance="A"}', values: 1x30}
      - {series: 'partmap_map_health{instance="A",map="(others)",figure="handoffs"}', values: 7x30}
      - {series: 'partmap_map_health{instance="A",map="(others)",figure="unowned"}', values: 0x9 1000000x20}
      - {series: 'partmap_map_health{instance="A",map="(others)",figure="stuck_handoffs"}', values: 0x9 2x20}
      - {series: 'partmap_map_health{instance="A",map="(others)",figure="short_of_copies"}', values: 0x9 3x20}
      - {series: 'partmap_map_health{instance="A",map="(others)",figure="rules_broken"}', values: 0x9 4x20}
      - {series: 'partmap_map_health{instance="A",map="(others)",figure="dead_servers"}', values: 0x9 5x20}
    alert_rule_test:
      - {alertname: PartmapUnowned, eval_time: 14m}
      - alertname: PartmapUnowned
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, map: (others), figure: unowned}
            exp_annotations:
              summary: 'Partitions with no owner in map (others): 1000000'
              description: 'Nobody serves them. Have an active server for each, and run "partmap rebalance".'
      - {alertname: PartmapHandoffStuck, eval_time: 11m}
      - alertname: PartmapHandoffStuck
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, map: (others), figure: stuck_handoffs}
            exp_annotations:
              summary: 'Stuck handoffs in map (others): 2'
              description: 'See "partmap handoff list". Look at the target if it is preparing and at the owner if it is releasing, or cancel it.'
      - {alertname: PartmapShortOfCopies, eval_time: 24m}
      - alertname: PartmapShortOfCopies
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, map: (others), figure: short_of_copies}
            exp_annotations:
              summary: 'Partitions short of copies in map (others): 3'
              description: 'Start dead standbys and let new ones catch up, or add the missing ones with "partmap rebalance".'
      - {alertname: PartmapRulesBroken, eval_time: 24m}
      - alertname: PartmapRulesBroken
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, map: (others), figure: rules_broken}
            exp_annotations:
              summary: 'Partitions that break a rule in map (others): 4'
              description: '"partmap plan" shows what would move, and what stands in its way.'
      - {alertname: PartmapDeadServers, eval_time: 19m}
      - alertname: PartmapDeadServers
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, map: (others), figure: dead_servers}
            exp_annotations:
              summary: 'Dead servers in map (others): 5'
              description: 'Start them again. Drain those that are gone for good, and run "partmap server remove".'
