#include "spec/wire/pod_request.h"

#include <algorithm>

#include <absl/container/inlined_vector.h>

#include "spec/documents/field_error.h"

namespace berth::spec {
namespace {

// Exact sums by name. Kubernetes rounds a pod's total, not each container's part.
class ExactAmounts {
 public:
  using Entry = std::pair<std::string_view, Quantity>;

  Quantity& operator[](std::string_view name) {
    const auto found = std::ranges::find(entries_, name, &Entry::first);
    return found != entries_.end() ? found->second : entries_.emplace_back(name, Quantity{}).second;
  }
  [[nodiscard]] bool has(std::string_view name) const {
    return std::ranges::find(entries_, name, &Entry::first) != entries_.end();
  }
  void raise_to(const ExactAmounts& other) {
    for (const auto& [name, quantity] : other) (*this)[name] = std::max((*this)[name], quantity);
  }

  [[nodiscard]] const Entry* begin() const { return entries_.data(); }
  [[nodiscard]] const Entry* end() const { return entries_.data() + entries_.size(); }

 private:
  absl::InlinedVector<Entry, 6> entries_;
};

template <typename MapEntry>
Status add_quantity(ExactAmounts& sum, std::string_view field, const MapEntry& entry) {
  const Result<Quantity> quantity = parse_quantity(entry.second.string());
  if (!quantity) {
    return invalid("{}{}: {}", field, path_step(entry.first), quantity.error().message);
  }
  if (quantity->nanos < 0) {
    return invalid("{}{}: is negative; give zero or more", field, path_step(entry.first));
  }
  sum[entry.first] += *quantity;
  return {};
}

Status add_container(ExactAmounts& sum, const core::Container& container) {
  const core::ResourceRequirements& resources = container.resources();
  for (const auto& request : resources.requests()) {
    BERTH_TRY(add_quantity(sum, "resources.requests", request));
  }
  for (const auto& limit : resources.limits()) {
    if (resources.requests().contains(limit.first)) continue;
    BERTH_TRY(add_quantity(sum, "resources.limits", limit));
  }
  return {};
}

Status add_containers(ExactAmounts& sum, const core::PodSpec& pod) {
  ExactAmounts init_peak;
  // Until the main containers are added, `sum` is that of the sidecars started so far.
  BERTH_TRY(check_each("initContainers", pod.initcontainers(), [&](const auto& init) -> Status {
    if (is_sidecar(init)) return add_container(sum, init);
    ExactAmounts with_sidecars = sum;
    BERTH_TRY(add_container(with_sidecars, init));
    init_peak.raise_to(with_sidecars);
    return {};
  }));
  BERTH_TRY(check_each("containers", pod.containers(),
                       [&](const auto& container) { return add_container(sum, container); }));
  sum.raise_to(init_peak);
  return {};
}

// A pod-level limit stands in for a request only where no container asks for the resource. Huge
// pages cannot be overcommitted, so their limit always does.
Status replace_by_pod_level(ExactAmounts& sum, const core::ResourceRequirements& resources) {
  for (const auto& limit : resources.limits()) {
    if (resources.requests().contains(limit.first)) continue;
    if (sum.has(limit.first) && !is_huge_pages(limit.first)) continue;
    sum[limit.first] = {};
    BERTH_TRY(add_quantity(sum, "resources.limits", limit));
  }
  for (const auto& request : resources.requests()) {
    sum[request.first] = {};
    BERTH_TRY(add_quantity(sum, "resources.requests", request));
  }
  return {};
}

}  // namespace

Result<ResourceList> effective_request(const core::PodSpec& pod) {
  ExactAmounts sum;
  BERTH_TRY(add_containers(sum, pod));
  BERTH_TRY(replace_by_pod_level(sum, pod.resources()));
  for (const auto& overhead : pod.overhead()) {
    BERTH_TRY(add_quantity(sum, "overhead", overhead));
  }
  ResourceList request;
  for (const auto& [name, quantity] : sum) {
    const Result<Amount> amount = to_amount(name, quantity);
    if (!amount) return invalid("containers: in total, {}", amount.error().message);
    request.set(name, *amount);
  }
  return request;
}

}  // namespace berth::spec
