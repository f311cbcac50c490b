# For `promtool test rules`.
rule_files: [../../helm/berth/files/alerts.yaml]

tests:
  - name: A takeover is quiet, but replicas that all stand by are not
    interval: 1m
    input_series:
      - {series: 'berth_leader{job="berth", instance="a"}', values: 1x4 0x15}
      - {series: 'berth_leader{job="berth", instance="b"}', values: 0x5 1x4 0x9}
    alert_rule_test:
      - {eval_time: 5m, alertname: BerthNoLeader}
      - {eval_time: 9m, alertname: BerthNoLeader}
      - eval_time: 14m
        alertname: BerthNoLeader
        exp_alerts: &no-leader
          - exp_labels: {job: berth, severity: critical}
            exp_annotations:
              summary: No Berth server leads, so no job is taken or started. Running jobs go on.
              runbook: Read a server's /readyz or its log for the reason. Most often Postgres is down, full or read-only.

  - name: Servers that cannot be scraped count as no leader
    interval: 1m
    input_series:
      - {series: 'berth_leader{job="berth", instance="a"}', values: 1x4 stale}
    alert_rule_test:
      - {eval_time: 8m, alertname: BerthNoLeader, exp_alerts: *no-leader}

  - name: One replica stops refreshing
    interval: 1m
    input_series:
      - {series: 'berth_pool_refresh_age_seconds{job="berth", instance="a"}', values: 59x20}
      - {series: 'berth_pool_refresh_age_seconds{job="berth", instance="b"}', values: 0+60x20}
    alert_rule_test:
      - {eval_time: 8m, alertname: BerthRefreshStale}
      - eval_time: 12m
        alertname: BerthRefreshStale
        exp_alerts:
          - exp_labels: {job: berth, instance: b, severity: warning}
            exp_annotations:
              summary: Server b assigns pools by nodes that it read 12m 0s ago.
              runbook: Look in that server's log for errors from Postgres. Restart it if the other replicas are fresh.

  - name: A cluster is silent if no replica has heard it, unless it is cordoned
    interval: 1m
    input_series:
      - {series: 'berth_executor_silence_seconds{job="berth", instance="a", cluster="east"}', values: 3x10}
      - {series: 'berth_executor_silence_seconds{job="berth", instance="b", cluster="east"}', values: 0+60x10}
      - {series: 'berth_executor_silence_seconds{job="berth", instance="a", cluster="west"}', values: 0+60x10}
      - {series: 'berth_executor_silence_seconds{job="berth", instance="a", cluster="old"}', values: 0+60x10}
      - {series: 'armada_cluster_cordoned_status{job="berth", instance="a", cluster="west"}', values: 0x10}
      - {series: 'armada_cluster_cordoned_status{job="berth", instance="a", cluster="old"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: BerthExecutorSilent}
      - eval_time: 7m
        alertname: BerthExecutorSilent
        exp_alerts:
          - exp_labels: {job: berth, cluster: west, severity: warning}
            exp_annotations:
              summary: The executor of cluster west has been silent for 7m 0s.
              runbook: Read the executor's log, then check its password and its route to the server. If the outage is planned, run `berth cordon --cluster west`.

  - name: One failed commit is quiet, but a series of them is not
    interval: 1m
    input_series:
      - {series: 'berth_commit_failures_total{job="berth", instance="a"}', values: 0x4 1x15 2+1x9}
    alert_rule_test:
      - {eval_time: 10m, alertname: BerthCommitsFailing}
      - eval_time: 26m
        alertname: BerthCommitsFailing
        exp_alerts:
          - exp_labels: {job: berth, severity: critical}
            exp_annotations:
              summary: Berth's commits keep failing, and each failure makes it reload its jobs.
              runbook: The server's log has Postgres's error. Check its disk, its connection limit and its timeouts.

  - name: Work waits in a pool that is idle, but not in one that is full, lent out, capped or cordoned
    interval: 1m
    input_series:
      - {series: 'armada_scheduler_constrained_demand{job="berth", pool="idle", queue="q"}', values: 0.5x40}
      - {series: 'armada_scheduler_actual_share{job="berth", pool="idle", queue="q"}', values: 0x40}
      - {series: 'armada_cluster_available_capacity{job="berth", cluster="east", pool="idle", resourceType="cpu"}', values: 100x40}

      # Its GPUs are taken, though its CPUs are not. Two replicas report the same capacity.
      - {series: 'armada_scheduler_constrained_demand{job="berth", pool="full", queue="q"}', values: 2x40}
      - {series: 'armada_scheduler_actual_share{job="berth", pool="full", queue="q"}', values: 1x40}
      - {series: 'armada_cluster_available_capacity{job="berth", cluster="east", pool="full", resourceType="cpu"}', values: 100x40}
      - {series: 'armada_cluster_available_capacity{job="berth", instance="a", cluster="east", pool="full", resourceType="nvidia.com/gpu"}', values: 8x40}
      - {series: 'armada_cluster_available_capacity{job="berth", instance="b", cluster="east", pool="full", resourceType="nvidia.com/gpu"}', values: 8x40}
      - {series: 'armada_queue_resource_allocated{job="berth", pool="full", physical_pool="full", resourceType="cpu"}', values: 10x40}
      - {series: 'armada_queue_resource_allocated{job="berth", pool="full", physical_pool="full", resourceType="nvidia.com/gpu"}', values: 8x40}

      - {series: 'armada_scheduler_constrained_demand{job="berth", pool="lent", queue="q"}', values: 0.5x40}
      - {series: 'armada_scheduler_actual_share{job="berth", pool="lent", queue="q"}', values: 0x40}
      - {series: 'armada_cluster_available_capacity{job="berth", cluster="east", pool="lent", resourceType="cpu"}', values: 100x40}
      - {series: 'armada_queue_resource_allocated{job="berth", pool="idle", physical_pool="lent", resourceType="cpu"}', values: 90x40}

      - {series: 'armada_scheduler_constrained_demand{job="berth", pool="capped", queue="q"}', values: 0.1x40}
      - {series: 'armada_scheduler_actual_share{job="berth", pool="capped", queue="q"}', values: 0.1x40}
      - {series: 'armada_cluster_available_capacity{job="berth", cluster="east", pool="capped", resourceType="cpu"}', values: 100x40}

      - {series: 'armada_scheduler_constrained_demand{job="berth", pool="cordoned", queue="q"}', values: 0.5x40}
      - {series: 'armada_scheduler_actual_share{job="berth", pool="cordoned", queue="q"}', values: 0x40}
      - {series: 'armada_cluster_available_capacity{job="berth", cluster="old", pool="cordoned", resourceType="cpu"}', values: 100x40}
      - {series: 'armada_cluster_cordoned_status{job="berth", cluster="old"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: BerthWorkWaitsBesideIdleRoom}
      - eval_time: 35m
        alertname: BerthWorkWaitsBesideIdleRoom
        exp_alerts:
          - exp_labels: {job: berth, pool: idle, severity: warning}
            exp_annotations:
              summary: Jobs wait for pool idle, although a quarter of each of its resources is free.
              runbook: Run `berth why` on the oldest job in `berth jobs --state queued`. Expect a reservation, a cordon, or free room in pieces that are too small.

  - name: A budget warns before it is spent, and not once it has renewed
    interval: 1m
    input_series:
      - {series: 'berth_queue_budget_hours{job="berth", queue="q", resourceType="cpu", per="day"}', values: 100x10}
      - {series: 'berth_queue_budget_spent_hours{job="berth", queue="q", resourceType="cpu", per="day"}', values: 70 79 85 0x7}
    alert_rule_test:
      - {eval_time: 1m, alertname: BerthBudgetNearlySpent}
      - {eval_time: 3m, alertname: BerthBudgetNearlySpent}
      - eval_time: 2m
        alertname: BerthBudgetNearlySpent
        exp_alerts:
          - exp_labels: {job: berth, queue: q, resourceType: cpu, per: day, severity: warning}
            exp_annotations:
              summary: Queue q has spent 85% of its cpu hours for this day.
              runbook: Once all are spent, its new jobs wait for the next day. See who used them with `berth report --by user --queue q`.

  - name: A guarantee that shrinks for a reboot is quiet
    interval: 1m
    input_series:
      - {series: 'berth_queue_guarantee{job="berth", queue="q", resourceType="cpu"}', values: 8x50}
      - {series: 'berth_queue_guarantee_in_force{job="berth", queue="q", resourceType="cpu"}', values: 6x10 8x39}
    alert_rule_test:
      - {eval_time: 10m, alertname: BerthGuaranteeShrunk}

  - name: A guarantee stays shrunk
    interval: 1m
    input_series:
      - {series: 'berth_queue_guarantee{job="berth", queue="q", resourceType="cpu"}', values: 8x40}
      - {series: 'berth_queue_guarantee_in_force{job="berth", queue="q", resourceType="cpu"}', values: 6x40}
    alert_rule_test:
      - eval_time: 35m
        alertname: BerthGuaranteeShrunk
        exp_alerts:
          - exp_labels: {job: berth, queue: q, resourceType: cpu, severity: warning}
            exp_annotations:
              summary: The guarantees of cpu add up to more than there is, so that of queue q has shrunk to 6.
              runbook: Look for cordoned nodes and silent clusters in `berth clusters`. If the capacity is gone for good, lower the guarantees.

  - name: A sick node warns once through its pauses and trials
    interval: 1m
    input_series:
      - series: 'berth_node_sick{job="berth", cluster="c", node="n1", pool="gpu", reason="failures", treatment="set_aside"}'
        values: 1x3 stale
      - series: 'berth_node_sick{job="berth", cluster="c", node="n1", pool="gpu", reason="failures", treatment="on_trial"}'
        values: _x4 1x4 stale
    alert_rule_test:
      - {eval_time: 2m, alertname: BerthNodeSick}
      - {eval_time: 10m, alertname: BerthNodeSick}
      - {eval_time: 6m, alertname: BerthSickNodesInUse}
      - eval_time: 6m
        alertname: BerthNodeSick
        exp_alerts:
          - exp_labels: {job: berth, cluster: c, node: n1, reason: failures, severity: warning}
            exp_annotations:
              summary: Node n1 of cluster c is sick (failures).
              runbook: See `berth nodes n1`. Rerun what it failed with `berth rerun --failed --node n1`, and `berth uncordon` it after the repair.

  - name: A pool has more sick nodes than it can spare
    interval: 1m
    input_series:
      - series: 'berth_node_sick{job="berth", cluster="c", node="n1", pool="gpu", reason="GPUMissing", treatment="set_aside"}'
        values: 1x5
      - series: 'berth_node_sick{job="berth", cluster="c", node="n2", pool="gpu", reason="GPUMissing", treatment="left_in_use"}'
        values: 1x5
    alert_rule_test:
      - eval_time: 2m
        alertname: BerthSickNodesInUse
        exp_alerts:
          - exp_labels: {job: berth, pool: gpu, severity: critical}
            exp_annotations:
              summary: Pool gpu has more sick nodes than it may set aside, and leaves 1 in use.
              runbook: Look for a common cause in `berth nodes --pool gpu`. Cordon those nodes, or raise scheduling.nodeHealth.maxFraction.

  - name: A configuration is refused, and another waits for a restart
    interval: 1m
    input_series:
      - series: 'berth_config_last_reload_successful{job="berth", instance="a"}'
        values: 1 0x10 1x30
      - series: 'berth_config_keys_needing_restart{job="berth", instance="a"}'
        values: 0 2x40
    alert_rule_test:
      - {eval_time: 3m, alertname: BerthConfigRefused}
      - {eval_time: 20m, alertname: BerthConfigRefused}
      - {eval_time: 20m, alertname: BerthConfigNeedsRestart}
      - eval_time: 8m
        alertname: BerthConfigRefused
        exp_alerts:
          - exp_labels: {job: berth, instance: a, severity: warning}
            exp_annotations:
              summary: Server a refused its configuration file, and might not start with it.
              runbook: It runs on with the old one. Its log has the cause, after "refused the new configuration".
      - eval_time: 35m
        alertname: BerthConfigNeedsRestart
        exp_alerts:
          - exp_labels: {job: berth, instance: a, severity: warning}
            exp_annotations:
              summary: Server a has changed settings that are not in effect.
              runbook: Restart it. Its log names them, after "changed settings need a restart".

  - name: A guarantee comes back in minutes for one queue, and not for another
    interval: 1m
    input_series:
      - {series: 'berth_queue_guaranteed_jobs_waiting{job="berth", queue="served"}', values: 4x3 stale _x20 2x15}
      - {series: 'berth_queue_guaranteed_jobs_waiting{job="berth", queue="q"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: BerthGuaranteeNotMet}
      - eval_time: 35m
        alertname: BerthGuaranteeNotMet
        exp_alerts:
          - exp_labels: {job: berth, queue: q, severity: warning}
            exp_annotations:
              summary: Jobs of queue q wait, although a guarantee has room for them.
              runbook: Run `berth why` on the oldest job in `berth jobs --state queued --queue q`. Expect runs that cannot be evicted, or a maintenance window.

  - name: Runs are in the way of one window as it nears
    interval: 1m
    input_series:
      - {series: 'berth_maintenance_starts_in_seconds{job="berth", window="w"}', values: 10800-60x180 0x20}
      - {series: 'berth_maintenance_runs_in_the_way{job="berth", window="w"}', values: 3x200}
      - {series: 'berth_maintenance_starts_in_seconds{job="berth", window="clear"}', values: 10800-60x180}
      - {series: 'berth_maintenance_runs_in_the_way{job="berth", window="clear"}', values: 0x180}
    alert_rule_test:
      - {eval_time: 50m, alertname: BerthRunsInTheWayOfMaintenance}
      - {eval_time: 190m, alertname: BerthRunsInTheWayOfMaintenance}
      - eval_time: 70m
        alertname: BerthRunsInTheWayOfMaintenance
        exp_alerts:
          - exp_labels: {job: berth, window: w, severity: warning}
            exp_annotations:
              summary: Maintenance window w starts within two hours, and 3 of the runs on its nodes may not end in time.
              runbook: Berth stops none of them. See `berth maintenance list`, and cancel them or put the window off.

  - name: One template's requests keep timing out, and another's fails once
    interval: 1m
    input_series:
      - {series: 'berth_template_failures_total{job="berth", cluster="c", template="a100"}', values: 0x24 1x24 2x24 3x200}
      - {series: 'berth_template_failures_total{job="berth", cluster="c", template="t4"}', values: 0x24 1x250}
    alert_rule_test:
      - {eval_time: 60m, alertname: BerthNodeRequestsFailing}
      - {eval_time: 200m, alertname: BerthNodeRequestsFailing}
      - eval_time: 80m
        alertname: BerthNodeRequestsFailing
        exp_alerts:
          - exp_labels: {job: berth, cluster: c, template: a100, severity: warning}
            exp_annotations:
              summary: Requests for nodes of template a100 in cluster c keep failing.
              runbook: Read the autoscaler's log and check the cloud's quota. The template's resources must be what a new node has left after its DaemonSets.
