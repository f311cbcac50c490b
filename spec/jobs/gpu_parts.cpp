#include "spec/jobs/gpu_parts.h"

#include "model/text.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"

namespace berth::spec {
namespace {

constexpr const char* kai_container = "gpu-fraction-container-name";
constexpr const char* kai_devices = "gpu-fraction-num-devices";
constexpr Wide nanos_per_gpu_amount = nanos_per_unit / one_gpu;

const std::string* find_gpu_annotation(const StringMap& annotations, const char* key) {
  const auto found = annotations.find(key);
  return found == annotations.end() || found->second.empty() ? nullptr : &found->second;
}

// An amount that cannot be read is refused elsewhere.
Amount gpus_of(const core::Container& container) {
  const std::string name(resource::gpu);
  for (const auto* amounts : {&container.resources().requests(), &container.resources().limits()}) {
    const auto found = amounts->find(name);
    if (found != amounts->end()) return parse_amount(name, found->second.string()).value_or(0);
  }
  return 0;
}

void set_gpus(core::Container& container, Amount gpus) {
  core::ResourceRequirements& resources = *container.mutable_resources();
  for (auto* amounts : {resources.mutable_requests(), resources.mutable_limits()}) {
    (*amounts)[std::string(resource::gpu)].set_string(format_amount(resource::gpu, gpus));
  }
}

template <typename Predicate>
core::Container* find_container(core::PodSpec& pod, const Predicate& is_it) {
  for (auto* containers : {pod.mutable_containers(), pod.mutable_initcontainers()}) {
    for (core::Container& container : *containers) {
      if (is_it(container)) return &container;
    }
  }
  return nullptr;
}

core::Container* container_with_gpus(core::PodSpec& pod) {
  return find_container(pod, [](const core::Container& each) { return gpus_of(each) > 0; });
}

// The first, unless an annotation names another. Null if there is no such container.
core::Container* container_for_part(core::PodSpec& pod, const StringMap& annotations) {
  const std::string* name = find_gpu_annotation(annotations, kai_container);
  return find_container(
      pod, [&](const core::Container& each) { return name == nullptr || each.name() == *name; });
}

Result<Amount> parse_gpu_fraction(const std::string& text) {
  const Result<Quantity> part = parse_quantity(trimmed(text));
  if (!part || part->nanos <= 0 || part->nanos >= nanos_per_unit) {
    return invalid(
        "{} is no part of a GPU; give a number between 0 and 1, or ask for whole ones "
        "as {}",
        quote(text), resource::gpu);
  }
  BERTH_TRY(check_gpu_amount(*part));
  return to_amount(resource::gpu, *part);
}

Result<Amount> parse_gpu_memory(const std::string& text) {
  const auto mebibytes = to_number<std::uint32_t>(trimmed(text));
  if (mebibytes > 0U) return Amount{*mebibytes} << 20;
  return invalid("{} is no number of MiB; give one without a unit, such as 8192", quote(text));
}

}  // namespace

Status check_gpu_amount(Quantity gpus) {
  if (gpus.nanos % nanos_per_unit == 0) return {};
  if (gpus.nanos > nanos_per_unit) {
    return invalid("{} is not a whole number, and a part lies on one GPU; give {}, or less than 1",
                   to_decimal(gpus), gpus.nanos / nanos_per_unit + 1);
  }
  // Rounded up as other amounts are, three thirds would not fit on one GPU.
  if (gpus.nanos % nanos_per_gpu_amount == 0) return {};
  const Wide below = std::max<Wide>(gpus.nanos / nanos_per_gpu_amount, 1) * nanos_per_gpu_amount;
  return invalid("{} is finer than a thousandth of a GPU; give {}", to_decimal(gpus),
                 to_decimal(Quantity{below}));
}

Result<Amount> read_gpu_annotations(const StringMap& annotations, core::PodSpec& pod) {
  const std::string* fraction = find_gpu_annotation(annotations, annotation::gpu_fraction);
  const std::string* memory = find_gpu_annotation(annotations, annotation::gpu_memory);
  if (fraction == nullptr && memory == nullptr) return 0;
  const char* key = memory != nullptr ? annotation::gpu_memory : annotation::gpu_fraction;
  const auto refuse = [](const char* name, std::string_view problem) {
    return invalid("annotations{}: {}", path_step(name), problem);
  };
  if (fraction != nullptr && memory != nullptr) {
    return refuse(key, "gpu-fraction gives the part too; keep one");
  }
  if (const std::string* devices = find_gpu_annotation(annotations, kai_devices);
      devices != nullptr && trimmed(*devices) != "1") {
    return refuse(kai_devices, "a part lies on one GPU; give 1, or ask for whole GPUs");
  }
  const Result<Amount> amount =
      memory != nullptr ? parse_gpu_memory(*memory) : parse_gpu_fraction(*fraction);
  if (!amount) return refuse(key, amount.error().message);
  if (pod.containers().empty()) return 0;
  core::Container* user = container_for_part(pod, annotations);
  if (user == nullptr) return refuse(kai_container, "names no container of the pod; name one");

  // A spec that was copied from an earlier job has the fraction as a request already.
  if (const core::Container* holder = container_with_gpus(pod)) {
    if (memory == nullptr && holder == user && gpus_of(*holder) == *amount) return 0;
    return refuse(key, fmt::format("container {} asks for {} too; keep one", quote(holder->name()),
                                   describe_amount(resource::gpu, gpus_of(*holder))));
  }
  if (memory != nullptr) return *amount;
  set_gpus(*user, *amount);
  return 0;
}

Status check_gpu_part(const core::PodSpec& pod, const SchedulingKey& key) {
  const Amount total = key.request.get(resource::gpu);
  if (total == 0) return {};
  const bool is_one_container = pod.containers_size() + pod.initcontainers_size() == 1;
  if (is_one_container && pod.overhead().empty() && key.gpu_memory == 0) return {};
  std::size_t holders = 0;
  Amount part = 0;
  for (const auto* containers : {&pod.containers(), &pod.initcontainers()}) {
    for (const core::Container& container : *containers) {
      const Amount gpus = gpus_of(container);
      holders += gpus > 0 ? 1 : 0;
      if (is_part_of_gpu(gpus)) part = gpus;
    }
  }
  const bool is_whole = part == 0 && total % one_gpu == 0;
  if (key.gpu_memory == 0 && (is_whole || (holders == 1 && total == part))) return {};
  return invalid(
      "containers: a part of a GPU goes to one container, and the rest of the pod can have no GPU; "
      "ask for {} once, or for whole ones",
      resource::gpu);
}

void give_gpu_part(core::PodSpec& pod, const StringMap& annotations, const SchedulingKey& run_key) {
  const Amount gpus = run_key.request.get(resource::gpu);
  if (gpus == 0 || gpus > one_gpu) return;
  core::Container* holder = container_with_gpus(pod);
  if (holder == nullptr && annotations.contains(annotation::gpu_memory)) {
    holder = container_for_part(pod, annotations);
  } else if (gpus == one_gpu) {
    return;
  }
  if (holder != nullptr) set_gpus(*holder, gpus);
}

}  // namespace berth::spec
