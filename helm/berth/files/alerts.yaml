# Prometheus rules for servers that are scraped as the job berth. The chart narrows that to its release.
groups:
  - name: berth
    rules:
      # Every replica reports the clusters, and only the leader the runs.
      - record: pool:berth_available_capacity:sum
        expr: |
          sum by (job, namespace, pool, resourceType) (
            max by (job, namespace, cluster, pool, resourceType) (armada_cluster_available_capacity{job="berth"})
            unless on (job, namespace, cluster) armada_cluster_cordoned_status{job="berth"} == 1
          )
      - record: pool:berth_allocated:sum
        expr: |
          sum by (job, namespace, pool, resourceType) (
            label_replace(armada_queue_resource_allocated{job="berth"}, "pool", "$1", "physical_pool", "(.*)")
          )

      - alert: BerthNoLeader
        expr: max by (job, namespace) (berth_leader{job="berth"}) == 0 or absent(berth_leader{job="berth"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Berth server leads, so no job is taken or started. Running jobs go on.
          runbook: Read a server's /readyz or its log for the reason. Most often Postgres is down, full or read-only.

      - alert: BerthRefreshStale
        expr: berth_pool_refresh_age_seconds{job="berth"} > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Server {{ $labels.instance }} assigns pools by nodes that it read {{ $value | humanizeDuration }} ago.
          runbook: Look in that server's log for errors from Postgres. Restart it if the other replicas are fresh.

      - alert: BerthExecutorSilent
        expr: |
          min by (job, namespace, cluster) (berth_executor_silence_seconds{job="berth"}) > 120
          unless on (job, namespace, cluster) armada_cluster_cordoned_status{job="berth"} == 1
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: The executor of cluster {{ $labels.cluster }} has been silent for {{ $value | humanizeDuration }}.
          runbook: Read the executor's log, then check its password and its route to the server. If the outage is planned, run `berth cordon --cluster {{ $labels.cluster }}`.

      - alert: BerthCommitsFailing
        expr: sum by (job, namespace) (increase(berth_commit_failures_total{job="berth"}[10m])) >= 3
        labels: {severity: critical}
        annotations:
          summary: Berth's commits keep failing, and each failure makes it reload its jobs.
          runbook: The server's log has Postgres's error. Check its disk, its connection limit and its timeouts.

      # Demand beyond a queue's caps waits by design, so only constrained demand counts.
      - alert: BerthWorkWaitsBesideIdleRoom
        expr: |
          sum by (job, namespace, pool) (
            armada_scheduler_constrained_demand{job="berth"} - armada_scheduler_actual_share{job="berth"} > 0.001
          )
          and on (job, namespace, pool) pool:berth_available_capacity:sum{job="berth"} > 0
          unless on (job, namespace, pool)
            pool:berth_allocated:sum{job="berth"} / pool:berth_available_capacity:sum{job="berth"} > 0.75
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Jobs wait for pool {{ $labels.pool }}, although a quarter of each of its resources is free.
          runbook: Run `berth why` on the oldest job in `berth jobs --state queued`. Expect a reservation, a cordon, or free room in pieces that are too small.

      - alert: BerthNodeSick
        expr: |
          max by (job, namespace, cluster, node, reason) (berth_node_sick{job="berth"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} of cluster {{ $labels.cluster }} is sick ({{ $labels.reason }}).
          runbook: See `berth nodes {{ $labels.node }}`. Rerun what it failed with `berth rerun --failed --node {{ $labels.node }}`, and `berth uncordon` it after the repair.

      - alert: BerthSickNodesInUse
        expr: |
          sum by (job, namespace, pool) (berth_node_sick{job="berth", treatment="left_in_use"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Pool {{ $labels.pool }} has more sick nodes than it may set aside, and leaves {{ $value }} in use.
          runbook: Look for a common cause in `berth nodes --pool {{ $labels.pool }}`. Cordon those nodes, or raise scheduling.nodeHealth.maxFraction.

      - alert: BerthConfigRefused
        expr: berth_config_last_reload_successful{job="berth"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Server {{ $labels.instance }} refused its configuration file, and might not start with it.
          runbook: It runs on with the old one. Its log has the cause, after "refused the new configuration".

      - alert: BerthConfigNeedsRestart
        expr: berth_config_keys_needing_restart{job="berth"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Server {{ $labels.instance }} has changed settings that are not in effect.
          runbook: Restart it. Its log names them, after "changed settings need a restart".

      - alert: BerthBudgetNearlySpent
        expr: |
          max by (job, namespace, queue, resourceType, per) (
            berth_queue_budget_spent_hours{job="berth"} / berth_queue_budget_hours{job="berth"}
          ) >= 0.8
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} has spent {{ $value | humanizePercentage }} of its {{ $labels.resourceType }} hours for this {{ $labels.per }}.
          runbook: Once all are spent, its new jobs wait for the next {{ $labels.per }}. See who used them with `berth report --by user --queue {{ $labels.queue }}`.

      - alert: BerthGuaranteeShrunk
        expr: |
          max by (job, namespace, queue, pool, resourceType) (
            berth_queue_guarantee_in_force{job="berth"} < berth_queue_guarantee{job="berth"}
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The guarantees of {{ $labels.resourceType }} add up to more than there is, so that of queue {{ $labels.queue }} has shrunk to {{ $value }}.
          runbook: Look for cordoned nodes and silent clusters in `berth clusters`. If the capacity is gone for good, lower the guarantees.

      - alert: BerthGuaranteeNotMet
        expr: max by (job, namespace, queue) (berth_queue_guaranteed_jobs_waiting{job="berth"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Jobs of queue {{ $labels.queue }} wait, although a guarantee has room for them.
          runbook: Run `berth why` on the oldest job in `berth jobs --state queued --queue {{ $labels.queue }}`. Expect runs that cannot be evicted, or a maintenance window.

      # Once the window has begun, whoever works on its nodes sees what runs there.
      - alert: BerthRunsInTheWayOfMaintenance
        expr: |
          max by (job, namespace, window) (berth_maintenance_runs_in_the_way{job="berth"}) > 0
          and on (job, namespace, window) berth_maintenance_starts_in_seconds{job="berth"} > 0 < 7200
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Maintenance window {{ $labels.window }} starts within two hours, and {{ $value }} of the runs on its nodes may not end in time.
          runbook: Berth stops none of them. See `berth maintenance list`, and cancel them or put the window off.

      # One failure is ordinary: the jobs move on, and the template is tried again after its pause.
      - alert: BerthNodeRequestsFailing
        expr: |
          sum by (job, namespace, cluster, template) (increase(berth_template_failures_total{job="berth"}[2h])) >= 3
        labels: {severity: warning}
        annotations:
          summary: Requests for nodes of template {{ $labels.template }} in cluster {{ $labels.cluster }} keep failing.
          runbook: Read the autoscaler's log and check the cloud's quota. The template's resources must be what a new node has left after its DaemonSets.
