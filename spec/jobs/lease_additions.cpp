#include "spec/jobs/lease_additions.h"

#include <algorithm>
#include <set>

#include <absl/strings/ascii.h>
#include <fmt/ranges.h>

#include "model/text.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/wire/pod_variables.h"

namespace berth::spec {
namespace {

// The timer is no child of the command, which may wait for all of its own.
constexpr std::string_view signalling_wrapper =
    R"sh(delay=$((BERTH_SIGNAL_AT - $(date +%s))); [ "$delay" -ge 1 ] || delay=1
( (sleep "$delay" && kill -s "$BERTH_SIGNAL" $$) >/dev/null 2>&1 & )
exec "$@")sh";

Status check_attached_file(const std::string& key, const std::string& content) {
  const std::string field = "annotations" + path_step(key);
  if (key.substr(annotation::file_prefix.size()).starts_with('.')) {
    return invalid("{}: the file's name starts with a dot; choose another", field);
  }
  if (content.size() <= max_attached_file_bytes) return {};
  return invalid("{}: has {} bytes, and a job may carry {}; put it in the image or on a volume",
                 field, content.size(), max_attached_file_bytes);
}

Status check_signal(const std::string& text, const core::PodSpec& pod,
                    const SubmissionConfig& rules) {
  static const std::string field = "annotations" + path_step(annotation::signal);
  const Result<LimitSignal> signal = parse_limit_signal(text);
  if (!signal) return invalid("{}: {}", field, signal.error().message);
  if (pod.containers(0).command().empty()) {
    return invalid("{}: needs the first container's command; give it, not just the image's", field);
  }
  const Duration limit = std::chrono::seconds(pod.activedeadlineseconds());
  if (signal->lead < limit || (rules.for_any_site && limit == Duration(0))) return {};
  return invalid("{}: comes {} before a time limit of {}; give a longer limit", field,
                 format_duration(signal->lead), format_duration(limit));
}

void mount_attached_files(core::PodSpec& pod, const std::set<std::string>& keys) {
  constexpr const char* volume_name = "berth-files";
  core::Volume& volume = *pod.add_volumes();
  volume.set_name(volume_name);
  auto& files = *volume.mutable_volumesource()->mutable_downwardapi();
  files.set_defaultmode(0755);
  for (const std::string& key : keys) {
    core::DownwardAPIVolumeFile& file = *files.add_items();
    file.set_path(key.substr(annotation::file_prefix.size()));
    file.mutable_fieldref()->set_fieldpath("metadata.annotations['" + key + "']");
  }
  for (auto* containers : {pod.mutable_initcontainers(), pod.mutable_containers()}) {
    for (core::Container& container : *containers) {
      core::VolumeMount& mount = *container.add_volumemounts();
      mount.set_name(volume_name);
      mount.set_mountpath(std::string(attached_files_folder));
      mount.set_readonly(true);
    }
  }
}

// The limit runs while the image is pulled, so the time counts from the lease.
void arm_signal(core::PodSpec& pod, const LimitSignal& signal, Time leased_at) {
  const Time at = leased_at + std::chrono::seconds(pod.activedeadlineseconds()) - signal.lead;
  const auto seconds = std::chrono::floor<std::chrono::seconds>(at).time_since_epoch().count();
  add_variables(pod, {{signal.is_for_srun ? "BERTH_SRUN_SIGNAL" : "BERTH_SIGNAL", signal.name},
                      {"BERTH_SIGNAL_AT", std::to_string(seconds)}});
  if (signal.is_for_srun) return;
  auto& command = *pod.mutable_containers(0)->mutable_command();
  const int own = command.size();
  for (const std::string& word :
       std::array<std::string, 4>{"/bin/sh", "-c", without_expansion(signalling_wrapper), "sh"}) {
    *command.Add() = word;
  }
  std::rotate(command.pointer_begin(), command.pointer_begin() + own, command.pointer_end());
}

}  // namespace

Result<LimitSignal> parse_limit_signal(std::string_view text) {
  static const std::vector<std::string> names{"HUP",  "INT",  "QUIT", "USR1", "USR2",
                                              "ALRM", "TERM", "CONT", "URG",  "XCPU"};
  // Linux's.
  constexpr std::array numbers{1, 2, 3, 10, 12, 14, 15, 18, 23, 24};
  LimitSignal signal{.is_for_srun = text.starts_with("srun:")};
  if (signal.is_for_srun) text.remove_prefix(5);
  const std::size_t mark = text.find('@');
  signal.name = absl::AsciiStrToUpper(std::string(trimmed(text.substr(0, mark))));
  if (signal.name.starts_with("SIG")) signal.name.erase(0, 3);
  if (const auto* number = std::ranges::find(numbers, to_number<int>(signal.name).value_or(0));
      number != numbers.end()) {
    signal.name = names[number - numbers.begin()];
  }
  if (std::ranges::count(names, signal.name) == 0) {
    return invalid("{} is no signal to warn with; give one of {}, as in USR1@120",
                   quote(text.substr(0, mark)), fmt::join(names, ", "));
  }
  if (mark == std::string_view::npos) return signal;
  const std::string lead(trimmed(text.substr(mark + 1)));
  BERTH_ASSIGN(signal.lead, parse_duration(to_number<std::uint32_t>(lead) ? lead + "s" : lead));
  if (signal.lead < std::chrono::seconds(1))
    return invalid("the signal must come at least 1s early");
  return signal;
}

Status check_lease_additions(const api::JobSubmitRequestItem& item, const SubmissionConfig& rules) {
  for (const auto& [key, value] : item.annotations()) {
    if (key.starts_with(annotation::file_prefix)) BERTH_TRY(check_attached_file(key, value));
    if (key == annotation::signal) BERTH_TRY(check_signal(value, item.pod_spec(), rules));
  }
  return {};
}

void make_lease_additions(core::PodSpec& pod, const StringMap& annotations, Time leased_at) {
  std::set<std::string> files;
  for (const auto& [key, value] : annotations) {
    if (key.starts_with(annotation::file_prefix)) files.insert(key);
    if (key != annotation::signal || pod.activedeadlineseconds() == 0) continue;
    if (const auto signal = parse_limit_signal(value)) arm_signal(pod, *signal, leased_at);
  }
  if (!files.empty()) mount_attached_files(pod, files);
}

}  // namespace berth::spec
