#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "spec/configuration/config.h"

// How one version of a configuration file differs from another. It compares the documents, so it
// needs no list of settings.

namespace berth::spec {

// Each value that has an effect, by a path such as scheduling.pools[0].name. It holds secrets.
using Settings = std::map<std::string, std::string, std::less<>>;

struct ConfigVersion {
  Config config;
  Settings settings;
};

// The content of a password or authority file counts as part of the setting that names it.
[[nodiscard]] Result<ConfigVersion> parse_config_version(std::string text,
                                                         const std::filesystem::path& path);

struct ConfigChange {
  // All that is in effect afterwards.
  ConfigVersion outcome;
  std::vector<std::string> applied_keys;
  std::vector<std::string> keys_needing_restart;
  bool changes_scheduling = false;
  bool changes_auth = false;
};

// What a running server can take of `wanted`. A key that is not known to reload needs a restart.
[[nodiscard]] ConfigChange plan_change(const ConfigVersion& in_effect, ConfigVersion wanted);

}  // namespace berth::spec
