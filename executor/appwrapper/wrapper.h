#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "executor/kubernetes/manifests.h"
#include "kube/client.h"

// The AppWrapper resource in its three versions: how one is written, and what its status means.

namespace berth::executor {

constexpr const char* dispatched_selector = "IsDispatched=true";

struct WrapperVersion {
  kube::Resource resource;
  // v1beta1, which MCAD serves, as opposed to the AppWrapper operator's v1beta2.
  bool is_mcad = false;

  // Zero sets no limit.
  [[nodiscard]] std::uint32_t max_pod_sets() const { return is_mcad ? 0 : 8; }
};

// The newest that the cluster serves.
[[nodiscard]] Result<WrapperVersion> discover_wrapper_version(const kube::Client& client);

// It has the name and the labels of its first pod. All pods must share a namespace.
[[nodiscard]] std::string wrapper_json(const WrapperVersion& version,
                                       std::span<const PodManifest> pods, Duration pending_timeout);

struct WrapperMember {
  std::string run_id;
  std::string node;
  // Read from a wrapper, whose pods may not exist yet.
  GpuHolding gpus;
};

struct WrapperState {
  enum class Phase : std::uint8_t { pending, running, succeeded, failing, failed };

  std::string uid;
  std::string path;
  std::vector<WrapperMember> members;
  // While it is `failing`, its pods may still hold their room.
  Phase phase = Phase::pending;
  // Why its operator finds it unhealthy, if it does.
  std::string reason;
  std::string message;
  // Its operator has not removed them, so one that is missing was deleted by somebody else.
  bool keeps_its_pods = false;
  bool is_deleted = false;
  bool is_gone = false;
};

[[nodiscard]] WrapperState read_wrapper(const WrapperVersion& version, kube::Value wrapper);

// What the members of a wrapper that has failed come to, unless their pods say more.
[[nodiscard]] v1::RunReport judge_failure(const WrapperState& wrapper);

}  // namespace berth::executor
