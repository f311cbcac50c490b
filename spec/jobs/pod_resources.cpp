#include "spec/jobs/pod_resources.h"

#include <algorithm>
#include <optional>

#include "spec/documents/field_error.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/jobs/gpu_parts.h"
#include "spec/wire/wire_values.h"

namespace berth::spec {
namespace {

// Keeps the sums over a pod's resources cheap, whatever is sent.
constexpr std::size_t most_resources_per_container = 64;

// What one container, or the pod itself, says of one resource.
struct StatedResource {
  std::string_view name;
  std::optional<Quantity> request;
  std::optional<Quantity> limit;

  // Requires that one of the two is given.
  [[nodiscard]] Quantity asked() const { return request ? *request : *limit; }
  [[nodiscard]] std::string field() const {
    return (request ? "resources.requests" : "resources.limits") + path_step(name);
  }
  [[nodiscard]] std::string show(Quantity quantity) const {
    return format_amount(name, to_amount(name, quantity).value_or(0));
  }
};

Result<Quantity> read_stated_quantity(std::string_view field,
                                      const QuantityMap::value_type& entry) {
  const std::string& name = entry.first;
  if (!is_qualified_name(name) || name == resource::pods) {
    return invalid("{}{}: is not a resource that a pod can ask for; use a name such as cpu or {}",
                   field, path_step(name), resource::gpu);
  }
  Result<Quantity> quantity = parse_typed_quantity(name, entry.second.string());
  const Result<Amount> amount = quantity ? to_amount(name, *quantity) : fail(quantity.error());
  if (!amount) return invalid("{}{}: {}", field, path_step(name), amount.error().message);
  return quantity;
}

Status check_resource_count(std::string_view field, std::size_t count) {
  if (count <= most_resources_per_container) return {};
  return invalid("{}: names {} resources; the limit is {}", field, count,
                 most_resources_per_container);
}

template <typename Visit>
Status for_each_stated(const core::ResourceRequirements& resources, const Visit& visit) {
  BERTH_TRY(check_resource_count("resources.requests", resources.requests().size()));
  BERTH_TRY(check_resource_count("resources.limits", resources.limits().size()));
  for (const auto& request : resources.requests()) {
    StatedResource stated{.name = request.first};
    BERTH_ASSIGN(stated.request, read_stated_quantity("resources.requests", request));
    if (const auto limit = resources.limits().find(request.first);
        limit != resources.limits().end()) {
      const bool same = limit->second.string() == request.second.string();
      BERTH_ASSIGN(stated.limit,
                   same ? *stated.request : read_stated_quantity("resources.limits", *limit));
    }
    BERTH_TRY(visit(stated));
  }
  for (const auto& limit : resources.limits()) {
    if (resources.requests().contains(limit.first)) continue;
    StatedResource stated{.name = limit.first};
    BERTH_ASSIGN(stated.limit, read_stated_quantity("resources.limits", limit));
    BERTH_TRY(visit(stated));
  }
  return {};
}

bool can_be_pod_level(std::string_view name) {
  return name == resource::cpu || name == resource::memory || is_huge_pages(name);
}

// Kubernetes hands these out whole, and never more than was requested.
bool is_device(std::string_view name, const Config& config) {
  if (is_huge_pages(name)) return true;
  if (name.find('/') == std::string_view::npos) return false;
  if (name.find("kubernetes.io/") != std::string_view::npos) return false;
  // Far from a site, any other name may be a floating resource, which never reaches Kubernetes.
  if (config.submission.for_any_site) return name == resource::gpu;
  return std::ranges::none_of(config.scheduling.floating_resources,
                              [&](const FloatingResource& each) { return each.name == name; });
}

Status check_request_within_limit(const StatedResource& stated) {
  if (!stated.request || !stated.limit || *stated.request <= *stated.limit) return {};
  return invalid("{}: the request of {} is above the limit of {}; raise the limit", stated.field(),
                 stated.show(*stated.request), stated.show(*stated.limit));
}

Status check_device(const StatedResource& stated) {
  if (stated.name == resource::gpu) {
    const Status valid = check_gpu_amount(stated.asked());
    if (!valid) return invalid("{}: {}", stated.field(), valid.error().message);
  } else if (stated.asked().nanos % nanos_per_unit != 0) {
    return invalid("{}: {} is not a whole number; Kubernetes cannot share this resource",
                   stated.field(), to_decimal(stated.asked()));
  }
  if (stated.limit && *stated.limit != stated.asked()) {
    return invalid("{}: the request of {} differs from the limit of {}; make them equal",
                   stated.field(), stated.show(stated.asked()), stated.show(*stated.limit));
  }
  return {};
}

Status check_oversubscription(const StatedResource& stated, const SubmissionConfig& rules) {
  const auto entry = rules.max_oversubscription.find(stated.name);
  const bool has_entry = entry != rules.max_oversubscription.end();
  if (!stated.limit || (!has_entry && !rules.require_requests_and_limits)) return {};
  const double factor = has_entry ? entry->second : 1;
  if (static_cast<double>(stated.limit->nanos) <=
      factor * static_cast<double>(stated.asked().nanos)) {
    return {};
  }
  return invalid(
      "resources.limits{}: this site allows a limit of at most {} times the request of {}; lower "
      "it, or raise the request",
      path_step(stated.name), factor, stated.show(stated.asked()));
}

Status check_site_resource_rules(const StatedResource& stated, const SubmissionConfig& rules) {
  if (rules.require_requests_and_limits && !(stated.request && stated.limit)) {
    return invalid("{}: this site needs both a request and a limit; add the {}", stated.field(),
                   stated.request ? "limit" : "request");
  }
  const Amount least = rules.min_container_request.get(stated.name);
  if (least > 0 && to_amount(stated.name, stated.asked()).value_or(0) < least) {
    return invalid("{}: {} is below this site's minimum; ask for at least {}", stated.field(),
                   stated.show(stated.asked()), format_amount(stated.name, least));
  }
  return check_oversubscription(stated, rules);
}

Status check_fractional_cpu(const StatedResource& stated) {
  for (const auto& quantity : {stated.request, stated.limit}) {
    if (!quantity || quantity->nanos == 0 || quantity->nanos % nanos_per_unit != 0) continue;
    return invalid("{}: this site refuses whole CPUs for init containers; use, say, {}m",
                   stated.field(), quantity->nanos / 1'000'000 - 100);
  }
  return {};
}

class ResourceSettler {
 public:
  ResourceSettler(const Config& config, bool has_pod_level)
      : config_(config), has_pod_level_(has_pod_level) {}

  Status settle(core::Container& container, bool is_init) const {
    const SubmissionConfig& rules = config_.submission;
    core::ResourceRequirements& resources = *container.mutable_resources();
    if (rules.require_requests_and_limits && !has_pod_level_ && resources.requests().empty() &&
        resources.limits().empty()) {
      return invalid("resources: this site needs requests and limits on every container; add them");
    }
    bool lacks_a_half = false;
    BERTH_TRY(for_each_stated(resources, [&](const StatedResource& stated) {
      lacks_a_half = lacks_a_half || !stated.request || !stated.limit;
      return check(stated, is_init);
    }));
    if (lacks_a_half) fill_missing_halves(resources);
    fill_defaults(resources);
    return {};
  }

 private:
  Status check(const StatedResource& stated, bool is_init) const {
    BERTH_TRY(check_request_within_limit(stated));
    if (is_device(stated.name, config_)) {
      BERTH_TRY(check_device(stated));
    }
    if (is_init && config_.submission.require_fractional_init_cpu && stated.name == resource::cpu) {
      BERTH_TRY(check_fractional_cpu(stated));
    }
    return check_site_resource_rules(stated, config_.submission);
  }

  void fill_missing_halves(core::ResourceRequirements& resources) const {
    for (const auto& limit : resources.limits()) resources.mutable_requests()->insert(limit);
    for (const auto& request : resources.requests()) {
      if (is_device(request.first, config_)) resources.mutable_limits()->insert(request);
    }
  }

  void fill_defaults(core::ResourceRequirements& resources) const {
    for (const auto& [name, amount] : config_.submission.default_limits) {
      if (resources.requests().contains(name)) continue;
      if (has_pod_level_ && can_be_pod_level(name)) continue;
      const std::string text = format_amount(name, amount);
      (*resources.mutable_requests())[name].set_string(text);
      (*resources.mutable_limits())[name].set_string(text);
    }
  }

  const Config& config_;
  bool has_pod_level_;
};

// Otherwise a pod could be charged less than its containers are given.
Status check_pod_level(const core::PodSpec& pod, const SubmissionConfig& rules) {
  core::PodSpec containers_alone;
  *containers_alone.mutable_containers() = pod.containers();
  *containers_alone.mutable_initcontainers() = pod.initcontainers();
  BERTH_ASSIGN(const ResourceList needed, effective_request(containers_alone));
  return for_each_stated(pod.resources(), [&](const StatedResource& stated) -> Status {
    if (!can_be_pod_level(stated.name)) {
      return invalid("{}: only cpu, memory and huge pages can be set here; move it to a container",
                     stated.field());
    }
    if (to_amount(stated.name, stated.asked()).value_or(0) < needed.get(stated.name)) {
      return invalid("{}: {} is less than the {} that the containers request; raise it",
                     stated.field(), stated.show(stated.asked()),
                     format_amount(stated.name, needed.get(stated.name)));
    }
    BERTH_TRY(check_request_within_limit(stated));
    return check_site_resource_rules(stated, rules);
  });
}

Status check_overhead(const QuantityMap& overhead) {
  BERTH_TRY(check_resource_count("overhead", overhead.size()));
  for (const auto& entry : overhead) {
    BERTH_TRY(read_stated_quantity("overhead", entry));
  }
  return {};
}

std::optional<Wide> memory_in(const QuantityMap& quantities) {
  const auto entry = quantities.find(std::string(resource::memory));
  if (entry == quantities.end()) return std::nullopt;
  return parse_amount(resource::memory, entry->second.string()).value_or(0);
}

void set_memory(QuantityMap& quantities, Wide bytes) {
  quantities[std::string(resource::memory)].set_string(format_amount(resource::memory, bytes));
}

// The limit keeps its ratio to the request. Under a pod-level limit it rises by the same amount
// instead, so that no container's limit outgrows the pod's.
void raise_memory(core::ResourceRequirements& resources, Wide bytes, bool keep_ratio) {
  const Wide request = memory_in(resources.requests()).value_or(0);
  if (const std::optional<Wide> limit = memory_in(resources.limits())) {
    set_memory(*resources.mutable_limits(),
               *limit + (keep_ratio && request > 0 ? bytes * *limit / request : bytes));
  }
  set_memory(*resources.mutable_requests(), request + bytes);
}

}  // namespace

Result<ResourceList> settle_resources(core::PodSpec& pod, const Config& config) {
  const bool has_pod_level =
      !pod.resources().requests().empty() || !pod.resources().limits().empty();
  const ResourceSettler settler(config, has_pod_level);
  BERTH_TRY(check_each("containers", *pod.mutable_containers(),
                       [&](core::Container& each) { return settler.settle(each, false); }));
  BERTH_TRY(check_each("initContainers", *pod.mutable_initcontainers(),
                       [&](core::Container& each) { return settler.settle(each, true); }));
  if (has_pod_level) {
    BERTH_TRY(check_pod_level(pod, config.submission));
  }
  BERTH_TRY(check_overhead(pod.overhead()));
  return effective_request(pod);
}

void add_memory(core::PodSpec& pod, Amount bytes) {
  const auto request_of = [](const core::Container& container) {
    return memory_in(container.resources().requests()).value_or(0);
  };
  const bool has_pod_limit = memory_in(pod.resources().limits()).has_value();
  const bool has_pod_request = memory_in(pod.resources().requests()).has_value();
  if (has_pod_request) {
    raise_memory(*pod.mutable_resources(), bytes, false);
  } else if (has_pod_limit) {
    set_memory(*pod.mutable_resources()->mutable_limits(),
               *memory_in(pod.resources().limits()) + bytes);
  }

  // Init containers run one at a time, so each can have all of it.
  for (core::Container& init : *pod.mutable_initcontainers()) {
    if (is_sidecar(init) || request_of(init) == 0) continue;
    raise_memory(*init.mutable_resources(), bytes, !has_pod_limit);
  }

  Wide unserved = 0;
  for (const core::Container& container : pod.containers()) unserved += request_of(container);
  if (unserved == 0 && !has_pod_limit && !has_pod_request) {
    raise_memory(*pod.mutable_containers(0)->mutable_resources(), bytes, false);
  }
  Wide left = bytes;
  for (core::Container& container : *pod.mutable_containers()) {
    const Wide request = request_of(container);
    if (request == 0 || unserved == 0) continue;
    const Wide share = left * request / unserved;
    raise_memory(*container.mutable_resources(), share, !has_pod_limit);
    left -= share;
    unserved -= request;
  }
}

void remove_resource(core::PodSpec& pod, const std::string& name) {
  for (auto* containers : {pod.mutable_containers(), pod.mutable_initcontainers()}) {
    for (core::Container& container : *containers) {
      container.mutable_resources()->mutable_requests()->erase(name);
      container.mutable_resources()->mutable_limits()->erase(name);
    }
  }
}

}  // namespace berth::spec
