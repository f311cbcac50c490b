#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "berth/v1/executors.pb.h"
#include "model/time.h"

namespace berth::executor {

constexpr std::size_t max_batch_bytes = 1 << 20;
constexpr std::size_t max_batch_reports = 5000;
// While this many batches await their commit, reports gather. So a lone report goes at once, and
// batches grow with the load.
constexpr std::size_t max_batches_in_flight = 2;
constexpr int max_usage_attempts = 3;
// Beyond this, as in an outage or when a sweep ends at once, reports keep only their short tails.
constexpr std::size_t max_waiting_tail_bytes = 32 << 20;

// Reports on their way to the server, in order. A run's report is kept until it is acknowledged;
// a usage report is given up after `max_usage_attempts`.
class Outbox {
 public:
  void add(v1::RunReport report);
  void add(v1::UsageReport usage) { entries_.push_back({std::move(usage)}); }

  [[nodiscard]] bool has_batch() const;
  // Requires `has_batch`.
  [[nodiscard]] v1::ReportBatch take_batch(Time now);
  // An empty batch, whose acknowledgement shows that the server is listening.
  [[nodiscard]] v1::ReportBatch take_probe(Time now);

  // Returns the runs whose final reports are now committed.
  [[nodiscard]] std::vector<std::string> acknowledge(std::uint64_t sequence);
  // The stream broke, so what was in flight must go again.
  void rewind();

  // When the oldest batch in flight was sent.
  [[nodiscard]] std::optional<Time> waiting_since() const;
  [[nodiscard]] bool empty() const { return entries_.empty(); }

 private:
  struct Entry {
    std::variant<v1::RunReport, v1::UsageReport> report;
    int attempts = 0;
  };
  struct Flight {
    std::uint64_t sequence = 0;
    std::size_t entries = 0;
    Time sent_at;
  };

  // The first `sent_` are in flight.
  std::deque<Entry> entries_;
  std::size_t sent_ = 0;
  std::deque<Flight> flights_;
  std::uint64_t last_sequence_ = 0;
  std::size_t bytes_in_long_tails_ = 0;
};

}  // namespace berth::executor
