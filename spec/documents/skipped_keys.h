#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "spec/documents/document.h"

namespace berth::spec {

// "unknown key", with the nearest known one if any is close.
[[nodiscard]] std::string describe_unknown_key(std::string_view key,
                                               std::span<const std::string> known);

// Collects warnings about values of a document. A slip that a generated file repeats in every job
// gives one line and a count.
class SkippedKeys {
 public:
  void add(Value unknown, std::span<const std::string> known);
  // Remarks on the same key with the same text count as one.
  void remark(Value value, std::string_view text);

  void append_to(std::vector<std::string>& lines) const;

 private:
  struct Finding {
    Value first;
    // The keys that were known there, or null for a remark.
    const std::string* known = nullptr;
    std::string text;
    std::size_t count = 1;
  };

  // Counts a repeat, or a finding past the limit. Otherwise the caller adds it.
  bool counted(Value value, const std::string* known, std::string_view text);

  std::vector<Finding> findings_;
  std::size_t unlisted_ = 0;
};

}  // namespace berth::spec
