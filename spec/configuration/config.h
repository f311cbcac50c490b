#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "model/error.h"
#include "model/scheduling_config.h"
#include "spec/configuration/auth_config.h"
#include "spec/configuration/server_config.h"
#include "spec/configuration/submission_config.h"

namespace berth::spec {

class Section;

// How long each is kept after its job has ended. Zero keeps it for ever.
struct RetentionConfig {
  Duration finished_jobs = std::chrono::days(30);
  Duration events = std::chrono::days(30);
  Duration log_tails = std::chrono::days(7);
  Duration client_ids = std::chrono::days(30);
  // The most that a run's long tail may take, compressed.
  std::size_t log_tail_bytes = 256 << 10;
};

// The server's configuration. docs/configuration.md gives each key.
struct Config {
  SchedulingConfig scheduling;
  SubmissionConfig submission;
  AuthConfig auth;
  ServerConfig server;
  RetentionConfig retention;
  // How long a leader that has frozen or been cut off keeps the others from taking over.
  Duration leader_lease = std::chrono::seconds(10);
  // How often the executor repository is read when no notification comes.
  Duration refresh_period = std::chrono::seconds(60);
  // Which of a queued job's pools counts as its primary one in metrics. Empty takes the first.
  std::vector<std::string> primary_pool_order;
  // The node label whose value is the node's name. It pins a pod to its node.
  std::string node_id_label = "kubernetes.io/hostname";
  // The Kubernetes priority class of every pod. Empty gives them none.
  std::string pod_priority_class;

  // The file's keys that have no effect here, one line each, for the operator to see.
  std::vector<std::string> warnings;
};

// Refuses unknown keys, values out of range, references to nothing, and features that are not
// built, each with file, line and field.
[[nodiscard]] Result<Config> read_config_file(const std::filesystem::path& path);

// Reads what it can, and leaves the faults in `root`.
[[nodiscard]] Config read_config(const Section& root);

}  // namespace berth::spec
