#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "kube/object.h"

namespace berth::executor {

// One of a pod's containers, with its status. It lasts as long as the pod's value.
struct Container {
  enum class Role : std::uint8_t { init, sidecar, main };

  Role role = Role::main;
  kube::Value spec;
  kube::Value status;

  [[nodiscard]] std::string_view name() const { return spec["name"].text(); }
  [[nodiscard]] kube::Value waiting() const { return status["state"]["waiting"]; }
  [[nodiscard]] kube::Value running() const { return status["state"]["running"]; }
  [[nodiscard]] kube::Value end() const { return status["state"]["terminated"]; }
  [[nodiscard]] int exit_code() const;
  [[nodiscard]] Time finished_at() const { return kube::time_of(end()["finishedAt"]); }

  // The runtime or the kubelet lost track of it, as in a reboot, and made its exit code up.
  [[nodiscard]] bool is_lost() const;
  // It ended badly and stays so. A sidecar never does: it is restarted, or killed at the pod's end.
  [[nodiscard]] bool has_failed() const;
};

// In the order in which they start.
[[nodiscard]] std::vector<Container> containers_of(kube::Value pod);

}  // namespace berth::executor
