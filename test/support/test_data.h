#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>

#include "support/catch.h"

namespace berth::test {

// A missing part fails the test in CI, and is a loud skip anywhere else.
inline void report_missing(const std::string& what) {
  if (std::getenv("CI") != nullptr) FAIL("CI needs " << what);
  WARN("SKIPPED: needs " << what);
}

// A path under BERTH_TEST_DATA, the folder of public data that the project may not ship.
// Without it the caller should return.
inline std::optional<std::filesystem::path> test_data(const std::string& relative) {
  if (const char* root = std::getenv("BERTH_TEST_DATA")) {
    auto path = std::filesystem::path(root) / relative;
    if (std::filesystem::exists(path)) return path;
  }
  report_missing(relative + " under BERTH_TEST_DATA");
  return std::nullopt;
}

}  // namespace berth::test
