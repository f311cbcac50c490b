#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "berth/v1/executors.pb.h"
#include "model/error.h"

// The category of a failure, on which retry policies match.

namespace berth::executor {

// Those that need no configuration.
namespace category {
constexpr const char* oom = "oom";
constexpr const char* evicted = "evicted";
constexpr const char* deadline = "deadline_exceeded";
constexpr const char* exit_code = "user_error";
constexpr const char* image_pull = "image_pull";
constexpr const char* admission = "admission";
constexpr const char* other = "uncategorized";
}  // namespace category

class Categories {
 public:
  // Takes Armada's `errorCategories`: alone, or inside its executor's configuration.
  [[nodiscard]] static Result<Categories> read(const std::filesystem::path& path);

  // The first rule that matches decides, then the configured default, then the failure's cause.
  void classify(v1::Failure& failure) const;

  struct Rule {
    std::string category;
    std::string subcategory;
    std::string hint;
    std::function<bool(const v1::Failure&)> matches;
  };

 private:
  std::vector<Rule> rules_;
  std::string default_category_;
  std::string default_subcategory_;
};

}  // namespace berth::executor
