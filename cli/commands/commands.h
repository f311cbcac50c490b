#pragma once

#include "cli/framework/command.h"

namespace berth::cli {

// Each adds its command to the root.
void add_run_command(Command& root);
void add_submit_command(Command& root);
void add_pools_command(Command& root);
void add_jobs_command(Command& root);
void add_describe_command(Command& root);
void add_why_command(Command& root);
void add_logs_command(Command& root);
void add_watch_command(Command& root);
void add_wait_command(Command& root);
void add_cancel_command(Command& root);
void add_preempt_command(Command& root);
void add_reprioritize_command(Command& root);
void add_hold_command(Command& root);
void add_release_command(Command& root);
void add_throttle_command(Command& root);
void add_rerun_command(Command& root);
void add_exec_command(Command& root);
void add_port_forward_command(Command& root);

void add_queue_command(Command& root);
void add_retry_policy_command(Command& root);
void add_clusters_command(Command& root);
void add_nodes_command(Command& root);
void add_cordon_command(Command& root);
void add_uncordon_command(Command& root);
void add_maintenance_command(Command& root);
void add_drain_command(Command& root);

void add_report_command(Command& root);
void add_usage_command(Command& root);
void add_latency_command(Command& root);
void add_simulate_command(Command& root);

void add_up_command(Command& root);
void add_server_command(Command& root);
void add_executor_command(Command& root);
void add_config_command(Command& root);

void add_context_command(Command& root);
void add_login_command(Command& root);
void add_logout_command(Command& root);
void add_hash_password_command(Command& root);

}  // namespace berth::cli
