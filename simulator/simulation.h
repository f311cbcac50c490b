#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/run.h"
#include "simulator/autoscaler.h"
#include "simulator/gang_domains.h"
#include "simulator/room.h"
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
  // Ended by the scheduler without ever having run, also because of a parent.
  rejected,
  // Waiting, running or yet to arrive when the clock was stopped.
  unfinished,
};

// Times count from the start of the simulation.
struct JobHistory {
  Fate fate = Fate::stuck;
  bool has_started = false;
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

// One attempt of a job, or of one member of a trace's gang.
struct RunHistory {
  // An index into the scenario's jobs.
  std::uint32_t job = 0;
  std::shared_ptr<const Placement> placement;
  RunState state = RunState::running;
  Duration started{0};
  // Empty if it still ran when the clock was stopped.
  std::optional<Duration> ended;
};

struct JobRemark {
  // An index into the scenario's jobs.
  std::uint32_t job = 0;
  std::string reason;
};

struct History {
  // What utilisation and shares count: GPUs if there are any and jobs ask for them, else CPUs.
  std::string resource;
  // At its largest.
  Wide capacity = 0;
  // When the last run ended, or the clock was stopped.
  Duration length{0};
  // In the scenario's order.
  std::vector<JobHistory> jobs;
  // In order of time.
  std::vector<UsageStep> usage;
  // Why the first few jobs that were rejected or stuck did not run.
  std::vector<JobRemark> remarks;
  // In order of their starts. Empty unless they were asked for.
  std::vector<RunHistory> runs;
  // At even steps. Empty if the cluster has neither GPUs nor topology levels.
  std::vector<RoomSample> room;
  // One for each topology level.
  std::vector<GangSpans> gang_spans;
  // Set if the cluster has node templates.
  std::optional<GrowthHistory> growth;
};

// Gets the number of jobs that have ended, and the virtual time.
using ProgressListener = std::function<void(std::uint64_t, Duration)>;

struct Observation {
  // The clock stops after what happens at this time.
  std::optional<Duration> until;
  bool keeps_runs = false;
};

// The same scenario gives the same history.
[[nodiscard]] History simulate(const Scenario& scenario, const ProgressListener& progress = {},
                               const Observation& observation = {});

}  // namespace berth::simulator
