#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "model/error.h"
#include "model/scheduling_config.h"

namespace berth::spec {

// The server's configuration. docs/configuration.md gives each key.
struct Config {
  SchedulingConfig scheduling;
  // How often the executor repository is read when no notification comes.
  Duration refresh_period = std::chrono::seconds(60);
  // Which of a queued job's pools counts as its primary one in metrics. Empty takes the first.
  std::vector<std::string> primary_pool_order;
};

[[nodiscard]] Result<Config> read_config_file(const std::filesystem::path& path);

}  // namespace berth::spec
