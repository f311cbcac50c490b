#pragma once

#include <cstdint>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "berth/v1/executors.pb.h"

namespace berth::executor {

// Phases only move forwards. The last two are final.
enum class RunPhase : std::uint8_t {
  leased,
  pending,
  running,
  // It came to an end without ever being pending or running.
  failed_submission,
  ended,
};

struct HeldRun {
  std::string node;
  std::string backend_id;
  // What keeps it from starting, while it is pending.
  std::string obstacle;
  RunPhase phase = RunPhase::leased;
  // The backend was given the run, or found it.
  bool in_backend = false;
  bool stop_ordered = false;

  [[nodiscard]] bool is_over() const { return phase >= RunPhase::failed_submission; }
};

// The runs that an executor holds, from the lease until the final report is acknowledged.
// Every look-up is by hash. A pointer holds until the next `add` or `remove`.
class RunStore {
 public:
  // Returns null, and changes nothing, if the run is already held.
  HeldRun* add(const std::string& run_id, const std::string& node);
  void remove(const std::string& run_id);

  [[nodiscard]] HeldRun* find(const std::string& run_id);
  // The id of the run that the backend calls so, or null.
  [[nodiscard]] const std::string* find_by_backend_id(const std::string& backend_id) const;

  // The first id that a held run is given stays.
  void set_backend_id(const std::string& run_id, const std::string& backend_id);

  // Moves the run to the report's phase. False if the run is unknown, or there already or beyond.
  [[nodiscard]] bool advance(const v1::RunReport& report);

  [[nodiscard]] const absl::flat_hash_map<std::string, HeldRun>& all() const { return runs_; }

 private:
  absl::flat_hash_map<std::string, HeldRun> runs_;
  absl::flat_hash_map<std::string, std::string> run_ids_;
};

}  // namespace berth::executor
