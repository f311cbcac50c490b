#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "model/run.h"

namespace berth::simulator {

// How close together gangs have started, on one topology level. Each attempt counts.
struct GangSpans {
  std::uint64_t starts = 0;
  std::uint64_t in_one_domain = 0;
  // Summed over the starts.
  std::uint64_t domains = 0;
};

// Counts from the nodes' labels, and so does not take the engine's word for it.
class GangDomains {
 public:
  GangDomains(const ExecutorShape& cluster, std::span<const std::string> levels);

  void add(const NodeShape& node);
  // A gang's leases are next to each other.
  void count(std::span<const Lease> leases);
  // One for each level.
  [[nodiscard]] const std::vector<GangSpans>& spans() const { return spans_; }

 private:
  std::vector<std::string> levels_;
  // By the values of a domain and of those above it.
  std::map<std::string, std::size_t> numbers_;
  // By a node's name, the number of its domain on each level. A node without the label is alone.
  std::map<std::string, std::vector<std::size_t>> domains_;
  std::vector<GangSpans> spans_;
};

}  // namespace berth::simulator
