#include "cli/program.h"

#include "cli/commands/commands.h"
#include "cli/framework/completion.h"
#include "cli/framework/output.h"

namespace berth::cli {
namespace {

void add_version_command(Command& root) {
  root.add("version", "Print Berth's version", {"berth version"}).action([] {
    print_line("berth " BERTH_VERSION);
    return Status();
  });
}

void add_section(Command& root, const std::string& heading,
                 std::initializer_list<void (*)(Command&)> adders) {
  const std::size_t first = root.children.size();
  for (const auto add : adders) add(root);
  for (std::size_t index = first; index < root.children.size(); ++index) {
    root.children[index]->section = heading;
  }
}

}  // namespace

int run_program(std::vector<std::string> words) {
  Command root("berth", "Berth schedules batch jobs on Kubernetes clusters.",
               {"berth up --data ./berth-data", "berth run -- echo hello", "berth help submit"});
  add_section(root, "Jobs",
              {add_run_command, add_submit_command, add_pools_command, add_jobs_command,
               add_describe_command, add_why_command, add_logs_command, add_watch_command,
               add_wait_command, add_cancel_command, add_preempt_command, add_reprioritize_command,
               add_hold_command, add_release_command, add_throttle_command, add_rerun_command,
               add_exec_command, add_port_forward_command});
  add_section(
      root, "Queues and clusters",
      {add_queue_command, add_retry_policy_command, add_clusters_command, add_nodes_command,
       add_cordon_command, add_uncordon_command, add_drain_command, add_maintenance_command});
  add_section(root, "Measuring",
              {
                  add_report_command,
                  add_usage_command,
                  add_latency_command,
                  add_simulate_command,
              });
  add_section(root, "Running Berth",
              {
                  add_up_command,
                  add_server_command,
                  add_hash_password_command,
                  add_executor_command,
                  add_config_command,
              });
  add_section(root, "This command line",
              {
                  add_context_command,
                  add_login_command,
                  add_logout_command,
                  add_completion_command,
                  add_version_command,
              });

  if (!words.empty() && words.front() == completion_request) {
    print_raw(complete(root, std::span(words).subspan(1)));
    return 0;
  }
  if (words == std::vector<std::string>{"--version"}) words = {"version"};
  return execute(root, std::move(words));
}

}  // namespace berth::cli
