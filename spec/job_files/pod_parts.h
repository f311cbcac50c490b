#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "armada/submit.pb.h"
#include "spec/job_files/site_defaults.h"
#include "spec/wire/pod_request.h"

// What `berth run` and the reader of sbatch scripts make a pod of one container from.

namespace berth::spec {

struct PodSize {
  std::optional<Amount> cpu;
  std::optional<Amount> memory;
  std::optional<Amount> shared_memory;
  Amount gpus = 0;
  // It asks for a part of a GPU by its memory.
  bool has_gpu_memory = false;
};

// An amount that was asked for is also the limit. One that the site gives for GPUs is only a
// request, so that a command which needs more is not killed for it.
void set_size(core::PodSpec& pod, const PodSize& size, const SiteDefaults& site);

void set_request(core::Container& container, std::string_view resource, Amount amount);

// Adds a volume, and mounts it in the first container. The caller says what it holds.
core::VolumeSource& mount_volume(core::PodSpec& pod, const std::string& path,
                                 bool is_read_only = false);

// Returns where the pod finds it.
std::string attach_file(api::JobSubmitRequestItem& item, std::string_view name,
                        std::string_view text);

// Stores the script with the job, and adds to the first container's command what runs that copy:
// the interpreter of its first line, or else the one that its name suggests. `text` is decoded.
[[nodiscard]] Status run_script(api::JobSubmitRequestItem& item, std::string_view source,
                                std::string_view text, std::span<const std::string> arguments);

}  // namespace berth::spec
