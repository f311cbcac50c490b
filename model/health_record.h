#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/node.h"
#include "model/time.h"

namespace berth {

// What is stored of a node that is or was sick, so that a new leader does not trust it at once.
struct HealthRecord {
  // The numbers are stored.
  enum class Stage : std::uint8_t { sound = 0, paused = 1, on_trial = 2 };

  Stage stage = Stage::sound;
  Time stage_began;
  // The latest, and how many failures have led to it.
  Duration pause{0};
  std::uint32_t failures = 0;
  // The types of the conditions that an operator has said to overlook.
  std::vector<std::string> overlooked;

  bool operator==(const HealthRecord&) const = default;
};

// As a set of edits, an empty value deletes.
using HealthRecords = std::map<NodeAddress, std::optional<HealthRecord>>;

}  // namespace berth
