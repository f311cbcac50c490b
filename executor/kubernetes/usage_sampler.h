#pragma once

#include <map>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "executor/kubernetes/options.h"
#include "executor/pods/own_pods.h"
#include "kube/client.h"
#include "net/http/client.h"

namespace berth::executor {

// A pod's namespace and name.
using PodName = std::pair<std::string, std::string>;

// How many devices' worth a pod keeps busy, by MIG profile. Whole GPUs have none.
using GpuUse = std::map<std::string, double>;

using RunningPods = std::map<PodName, PodState>;

// From a DCGM exporter's page. A shared GPU's figure is divided among its sharers by their parts.
[[nodiscard]] std::map<PodName, GpuUse> read_gpu_use(std::string_view page,
                                                     const RunningPods& running);

// Samples what our running pods use. A source that fails is logged once and otherwise ignored.
class UsageSampler {
 public:
  UsageSampler(const KubeOptions& options, const kube::Client& client, const OwnPods& pods)
      : options_(options), client_(client), pods_(pods) {}

  void sample(BackendEvents& events, const std::stop_token& stop);

 private:
  [[nodiscard]] Status sample_pods(const RunningPods& running, const std::string& name_space,
                                   BackendEvents& events, const std::stop_token& stop) const;
  [[nodiscard]] Status sample_gpus(const RunningPods& running, BackendEvents& events,
                                   const std::stop_token& stop) const;
  [[nodiscard]] Result<std::vector<std::string>> find_exporters(const RunningPods& running,
                                                                const std::stop_token& stop) const;
  void note(const std::string& source, const Status& outcome);

  const KubeOptions& options_;
  const kube::Client& client_;
  const OwnPods& pods_;
  net::HttpClient http_{{.proxy = "", .connect_timeout = std::chrono::seconds(2)}};
  std::set<std::string> failing_;
};

}  // namespace berth::executor
