#pragma once

#include <compare>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/quantity.h"

namespace berth {

namespace resource {
constexpr std::string_view cpu = "cpu";
constexpr std::string_view memory = "memory";
constexpr std::string_view storage = "ephemeral-storage";
constexpr std::string_view gpu = "nvidia.com/gpu";
constexpr std::string_view pods = "pods";
}  // namespace resource

// A whole number of a resource's smallest unit, so a release returns exactly what a bind took:
// bytes for memory, storage and huge pages, and thousandths for all else (CPUs, GPUs, pods).
using Amount = std::int64_t;

// A request for less `resource::gpu` than this is for a part of one GPU.
constexpr Amount one_gpu = 1000;
[[nodiscard]] constexpr bool is_part_of_gpu(Amount gpus) { return gpus > 0 && gpus < one_gpu; }

// How many smallest units make one: 1 or 1,000.
[[nodiscard]] Amount units_per_whole(std::string_view resource);

// How many smallest units make what hours are counted in: a CPU, a device or a gibibyte.
[[nodiscard]] inline double units_per_counted(std::string_view resource) {
  return units_per_whole(resource) == 1 ? 1 << 30 : 1000;
}

// "GPU hours", "CPU hours", "GiB hours of memory".
[[nodiscard]] std::string name_hours(std::string_view resource);

// Kubernetes gives devices, and all else that a vendor adds to nodes, a name with a domain.
[[nodiscard]] inline bool is_device(std::string_view resource) {
  return resource.find('/') != std::string_view::npos;
}

// Of any vendor.
[[nodiscard]] inline bool is_gpu(std::string_view resource) {
  return resource.ends_with("/gpu") || resource == "gpu.intel.com/i915" ||
         resource == "gpu.intel.com/xe";
}

// Rounds up, as kube-scheduler does. Refuses an amount that is negative or does not fit.
[[nodiscard]] Result<Amount> to_amount(std::string_view resource, Quantity quantity);
[[nodiscard]] Result<Amount> parse_amount(std::string_view resource, std::string_view text);

// An exact Kubernetes quantity in its shortest usual form: 500m, 4, 1536Mi.
[[nodiscard]] std::string format_amount(std::string_view resource, Wide amount);

// For sentences, rounded where that helps: "8 GPUs", "0.5 CPUs", "1.5Gi of memory".
[[nodiscard]] std::string describe_amount(std::string_view resource, Wide amount);

// In cores, bytes or devices, for metrics and shares.
[[nodiscard]] double to_whole_units(std::string_view resource, Wide amount);

// Amounts by resource name, sorted by name. An absent resource is zero, and zero is not stored,
// so equal lists compare equal.
template <typename Number>
class NamedAmounts {
 public:
  using Entry = std::pair<std::string, Number>;

  NamedAmounts() = default;
  NamedAmounts(std::initializer_list<std::pair<std::string_view, Number>> entries) {
    for (const auto& [name, amount] : entries) set(name, amount);
  }

  [[nodiscard]] Number get(std::string_view name) const {
    for (const Entry& entry : entries_) {
      if (entry.first == name) return entry.second;
    }
    return 0;
  }

  void set(std::string_view name, Number amount) {
    auto place = entries_.begin();
    while (place != entries_.end() && place->first < name) ++place;
    if (place == entries_.end() || place->first != name) {
      if (amount != 0) entries_.emplace(place, name, amount);
    } else if (amount == 0) {
      entries_.erase(place);
    } else {
      place->second = amount;
    }
  }

  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }
  [[nodiscard]] bool empty() const { return entries_.empty(); }
  bool operator==(const NamedAmounts&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const NamedAmounts& amounts) {
    return Hash::combine(std::move(hash), amounts.entries_);
  }

 private:
  std::vector<Entry> entries_;
};

// What one pod asks for or one node has.
using ResourceList = NamedAmounts<Amount>;
// A sum over many pods or nodes.
using ResourceTotals = NamedAmounts<Wide>;

template <typename Number>
void add_to(ResourceTotals& totals, const NamedAmounts<Number>& amounts, Wide times = 1) {
  for (const auto& [name, amount] : amounts) totals.set(name, totals.get(name) + amount * times);
}

}  // namespace berth
