#include "spec/job_files/pod_parts.h"

#include <algorithm>

#include "model/text.h"
#include "spec/documents/names.h"
#include "spec/jobs/lease_additions.h"
#include "spec/wire/pod_variables.h"

namespace berth::spec {
namespace {

// As Linux reads it: a program, and all that follows as one argument.
std::vector<std::string> interpreter_of(std::string_view source, std::string_view text) {
  if (!text.starts_with("#!")) return {source.ends_with(".py") ? "python3" : "/bin/sh"};
  const std::string_view line = trimmed(text.substr(2, text.find('\n') - 2));
  const std::size_t space = line.find_first_of(" \t");
  if (space == std::string_view::npos) return {std::string(line.empty() ? "/bin/sh" : line)};
  return {std::string(line.substr(0, space)), std::string(trimmed(line.substr(space)))};
}

}  // namespace

void set_request(core::Container& container, std::string_view resource, Amount amount) {
  (*container.mutable_resources()->mutable_requests())[std::string(resource)].set_string(
      format_amount(resource, amount));
}

void set_size(core::PodSpec& pod, const PodSize& size, const SiteDefaults& site) {
  core::Container& container = *pod.mutable_containers(0);
  const auto for_gpus = [&](Amount each) {
    const Wide amount = Wide{each} * size.gpus / units_per_whole(resource::gpu);
    return static_cast<Amount>(std::min<Wide>(amount, INT64_MAX));
  };
  const auto bytes_for_gpus = [&](Amount each) {
    return is_part_of_gpu(size.gpus) ? for_gpus(each) >> 20 << 20 : for_gpus(each);
  };
  const auto set = [&](std::string_view name, std::optional<Amount> asked, Amount otherwise) {
    if (asked || otherwise > 0) set_request(container, name, asked.value_or(otherwise));
    if (!asked) return;
    (*container.mutable_resources()->mutable_limits())[std::string(name)].set_string(
        format_amount(name, *asked));
  };
  set(resource::cpu, size.cpu, for_gpus(site.cpu));
  set(resource::memory, size.memory, bytes_for_gpus(site.memory));
  if (size.gpus > 0) set(resource::gpu, size.gpus, 0);
  if (size.gpus > 0 || size.has_gpu_memory) {
    // Most clusters keep other pods off their GPU nodes with this taint.
    core::Toleration& toleration = *pod.add_tolerations();
    toleration.set_key(std::string(resource::gpu));
    toleration.set_operator_("Exists");
  }
  // It counts as memory.
  const Amount usual_shared =
      std::min(bytes_for_gpus(site.shared_memory), size.memory.value_or(INT64_MAX));
  if (const Amount shared = size.shared_memory.value_or(usual_shared); shared > 0) {
    core::EmptyDirVolumeSource& folder = *mount_volume(pod, "/dev/shm").mutable_emptydir();
    folder.set_medium("Memory");
    folder.mutable_sizelimit()->set_string(format_amount(resource::memory, shared));
  }
}

core::VolumeSource& mount_volume(core::PodSpec& pod, const std::string& path, bool is_read_only) {
  core::VolumeMount& mount = *pod.mutable_containers(0)->add_volumemounts();
  mount.set_name(fmt::format("volume-{}", pod.volumes_size()));
  mount.set_mountpath(path);
  if (is_read_only) mount.set_readonly(true);
  core::Volume& volume = *pod.add_volumes();
  volume.set_name(mount.name());
  return *volume.mutable_volumesource();
}

std::string attach_file(api::JobSubmitRequestItem& item, std::string_view name,
                        std::string_view text) {
  (*item.mutable_annotations())[fmt::format("{}{}", annotation::file_prefix, name)] = text;
  return fmt::format("{}/{}", attached_files_folder, name);
}

Status run_script(api::JobSubmitRequestItem& item, std::string_view source, std::string_view text,
                  std::span<const std::string> arguments) {
  if (trimmed(text).empty()) return invalid("{}: is empty; give a script", source);
  if (text.size() > max_attached_file_bytes) {
    const std::string_view within = text.substr(0, max_attached_file_bytes);
    return invalid(
        "{}:{}: the script passes its limit of 128Ki here, and has {} bytes; put the program in "
        "the image or on a volume, and call it from a short script",
        source, 1 + std::ranges::count(within, '\n'), text.size());
  }
  std::vector<std::string> words =
      interpreter_of(source, text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size())));
  words.push_back(attach_file(item, "script", text));
  words.insert(words.end(), arguments.begin(), arguments.end());
  for (const std::string& word : words) {
    item.mutable_pod_spec()->mutable_containers(0)->add_command(without_expansion(word));
  }
  return {};
}

}  // namespace berth::spec
