#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "simulator/scenario.h"

// Plays a scenario on the engine, with a virtual clock and an executor that never fails.

namespace berth::simulator {

enum class Fate : std::uint8_t {
  // Still waiting when nothing more could happen.
  stuck,
  succeeded,
  // It ran, and ended with an error or at its deadline.
  failed,
  // Preempted and not requeued.
  preempted,
  // Ended by the scheduler without ever having run.
  rejected,
};

// Times count from the start of the simulation.
struct JobHistory {
  Fate fate = Fate::stuck;
  std::uint32_t preemptions = 0;
  // Of the last run.
  Duration started{0};
  Duration ended{0};
};

// A queue's runs took more of the measured resource, or gave some back.
struct UsageStep {
  Duration at{0};
  std::uint32_t queue = 0;
  Amount change = 0;
};

struct JobRemark {
  // An index into the scenario's jobs.
  std::uint32_t job = 0;
  std::string reason;
};

struct History {
  // What utilisation and shares count: GPUs if there are any and jobs ask for them, else CPUs.
  std::string resource;
  Wide capacity = 0;
  // When the last run ended.
  Duration length{0};
  // In the scenario's order.
  std::vector<JobHistory> jobs;
  // In order of time.
  std::vector<UsageStep> usage;
  // Why the first few jobs that were rejected or stuck did not run.
  std::vector<JobRemark> remarks;
};

// Gets the number of jobs that have ended, and the virtual time.
using ProgressListener = std::function<void(std::uint64_t, Duration)>;

// The same scenario gives the same history.
[[nodiscard]] History simulate(const Scenario& scenario, const ProgressListener& progress = {});

}  // namespace berth::simulator
