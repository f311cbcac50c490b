#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "simulator/simulation.h"

// What a history amounts to. docs/simulator.md defines each figure.

namespace berth::simulator {

struct Figures {
  std::uint64_t jobs = 0;
  // Those that ran to their end, the failed ones included. Waits and slowdowns are over these.
  std::uint64_t finished = 0;
  std::uint64_t failed = 0;
  std::uint64_t preempted = 0;
  std::uint64_t rejected = 0;
  std::uint64_t stuck = 0;
  std::uint64_t unfinished = 0;
  std::uint64_t preemptions = 0;
  double mean_wait_seconds = 0;
  double max_wait_seconds = 0;
  double mean_bounded_slowdown = 0;
  // From 0 to 1. Not kept by size.
  double utilisation = 0;
};

struct Summary {
  Figures total;
  // Of the jobs that are gangs, or members of one.
  Figures gangs;
  std::map<std::string, Figures> by_queue;
  // By a job's whole request of the measured resource, rounded up to a power of two.
  std::map<std::uint64_t, Figures> by_size;
};

// What came of one configuration.
struct Outcome {
  std::string name;
  Scenario scenario;
  History history;
  Summary summary;
};

[[nodiscard]] Summary summarize(const Scenario& scenario, const History& history);

// For each queue, its mean share of the measured resource in each of `slices` equal spans of time.
[[nodiscard]] std::vector<std::vector<double>> shares_over_time(const History& history,
                                                                std::size_t queues,
                                                                std::size_t slices);

// In seconds, of the jobs that finished.
[[nodiscard]] std::vector<double> sorted_waits(const Scenario& scenario, const History& history);

// The mean number of jobs that had yet to start their last run, in each of `slices` equal spans of
// `length`.
[[nodiscard]] std::vector<double> waiting_over_time(const Scenario& scenario,
                                                    const History& history, Duration length,
                                                    std::size_t slices);

}  // namespace berth::simulator
