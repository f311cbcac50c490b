#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "armada/submit.pb.h"
#include "cli/client/client.h"

// The flags of `run` and `submit` that name jobs and tie them to others.

namespace berth::cli {

struct TieFlags {
  std::string name;
  std::vector<std::string> labels;
  std::string array;
  bool hold = false;
  // By ConditionKind. Each may be a list.
  std::array<std::vector<std::string>, 4> parents;

  [[nodiscard]] bool are_given() const { return *this != TieFlags(); }
  bool operator==(const TieFlags&) const = default;
};

void add_tie_options(Command& command, TieFlags& flags);

// A name then stands for the job that has it now, even if the new job is to have it too.
[[nodiscard]] Status resolve_parents(const Client& client, TieFlags& flags);

// The first annotation that an earlier server would take without acting on it. Empty if none.
[[nodiscard]] std::string find_recent_annotation(const api::JobSubmitRequestItem& item);

// They overrule the item's own, except that parents are added.
[[nodiscard]] Status apply_tie_flags(const TieFlags& flags, api::JobSubmitRequestItem& item);

}  // namespace berth::cli
