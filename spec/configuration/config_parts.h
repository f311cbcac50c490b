#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/constraints.h"
#include "spec/configuration/config.h"
#include "spec/documents/section.h"

// The readers of the configuration's sections, and what they share.

namespace berth::spec {

// The names of one kind that other settings may refer to.
class KnownNames {
 public:
  [[nodiscard]] static KnownNames resources(const SchedulingConfig& config);
  [[nodiscard]] static KnownNames classes(const SchedulingConfig& config);
  [[nodiscard]] static KnownNames node_types(const SchedulingConfig& config);
  // Any name is a pool until `pools` is configured.
  [[nodiscard]] static KnownNames pools(const SchedulingConfig& config);

  // Records a fault at the key unless `name` is known.
  void check(const Section& section, std::string_view key, std::string_view name) const;
  // For a map whose keys are such names.
  void check_keys(const Section& map) const;

 private:
  KnownNames(std::string_view kind, std::string_view defined_at) noexcept
      : kind_(kind), defined_at_(defined_at) {}

  std::string_view kind_;
  std::string_view defined_at_;
  std::vector<std::string> names_;
  bool allows_any_ = false;
};

void ignore_keys(const Section& section, std::initializer_list<std::string_view> keys,
                 std::string_view why);

// For a feature of Armada that would change what runs. Off, it has no effect; on, it is refused.
// The value is the switch itself, a map with `enabled`, or else settings that are on unless empty.
void refuse_if_on(const Section& section, std::string_view key, std::string_view feature);

// A list whose items are names, or maps with a `name`. `read_rest` takes the maps' other keys.
bool read_name_list(const Section& section, std::string_view key, std::vector<std::string>& names,
                    void (*read_rest)(const Section&) = nullptr);

// Reads `effect`, and leaves the default if it is missing or empty.
void read_taint_effect(const Section& section, TaintEffect& effect);
// Reads a label's key. An empty one is taken only if the default is empty too.
void read_label_key(const Section& section, std::string_view key, std::string& label);

void read_scheduling_config(const Section& root, Config& config);
// Needs the classes and resources of `config.scheduling`.
void read_submission_config(const Section& root, Config& config);
// Marks the keys of Armada's programs that have no counterpart here.
void read_armada_only_keys(const Section& root);

}  // namespace berth::spec
