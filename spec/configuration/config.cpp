#include "spec/configuration/config.h"

#include "spec/configuration/config_parts.h"
#include "spec/documents/section.h"

namespace berth::spec {
namespace {

void read_retention(const Section& section, RetentionConfig& retention) {
  section.read("finishedJobs", retention.finished_jobs);
  section.read("events", retention.events);
  section.read("logTails", retention.log_tails);
  section.read("logTailBytes", retention.log_tail_bytes, 0, RetentionConfig().log_tail_bytes);
  section.read("clientIds", retention.client_ids);
}

}  // namespace

Config read_config(const Section& root) {
  Config config;
  read_scheduling_config(root, config);
  read_submission_config(root, config);
  read_auth_config(root, config.auth);
  read_server_config(root, config.server);
  read_retention(root.section("retention"), config.retention);
  root.read("leaderLease", config.leader_lease, std::chrono::seconds(1));
  read_armada_only_keys(root);
  config.warnings = root.warnings();
  return config;
}

Result<Config> read_config_file(const std::filesystem::path& path) {
  BERTH_ASSIGN(const Section root, Section::open(path));
  Config config = read_config(root);
  BERTH_TRY(root.finish());
  return config;
}

}  // namespace berth::spec
