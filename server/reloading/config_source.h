#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "spec/configuration/config_changes.h"

namespace berth::server {

// Where a server's configuration came from, and what was there at its start.
struct ConfigSource {
  // Empty if there is no file that can be read again.
  std::filesystem::path path;
  std::string text;
  spec::Settings settings;
  // What the command adds to each version.
  std::function<void(spec::Config&)> complete = [](spec::Config&) {};
};

}  // namespace berth::server
