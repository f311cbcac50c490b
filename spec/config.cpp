#include "spec/config.h"

#include "spec/config_parts.h"
#include "spec/section.h"

namespace berth::spec {

Config read_config(const Section& root) {
  Config config;
  read_scheduling_config(root, config);
  read_submission_config(root, config);
  read_auth_config(root, config.auth);
  read_server_config(root, config.server);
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
