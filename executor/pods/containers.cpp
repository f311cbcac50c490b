#include "executor/pods/containers.h"

namespace berth::executor {

int Container::exit_code() const { return static_cast<int>(kube::integer_of(end()["exitCode"])); }

bool Container::is_lost() const {
  const std::string_view reason = end()["reason"].text();
  return reason == "Unknown" || reason == "ContainerStatusUnknown";
}

bool Container::has_failed() const {
  const std::string_view policy = spec["restartPolicy"].text();
  return (policy.empty() || policy == "Never") && exit_code() != 0 && !is_lost();
}

std::vector<Container> containers_of(kube::Value pod) {
  std::vector<Container> containers;
  const auto add = [&](Container::Role role, kube::Value spec, kube::Value statuses) {
    Container& added = containers.emplace_back(Container{.role = role, .spec = spec});
    for (const kube::Value status : statuses) {
      if (status["name"].text() == added.name()) added.status = status;
    }
  };
  for (const kube::Value spec : pod["spec"]["initContainers"]) {
    const bool is_sidecar = spec["restartPolicy"].text() == "Always";
    add(is_sidecar ? Container::Role::sidecar : Container::Role::init, spec,
        pod["status"]["initContainerStatuses"]);
  }
  for (const kube::Value spec : pod["spec"]["containers"]) {
    add(Container::Role::main, spec, pod["status"]["containerStatuses"]);
  }
  return containers;
}

}  // namespace berth::executor
