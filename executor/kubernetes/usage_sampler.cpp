#include "executor/kubernetes/usage_sampler.h"

#include <algorithm>
#include <charconv>

#include "kube/watch.h"
#include "model/text.h"
#include "os/log.h"
#include "spec/documents/names.h"

namespace berth::executor {
namespace {

constexpr kube::Resource pod_metrics{"metrics.k8s.io/v1beta1", "pods"};
constexpr std::int64_t dcgm_port = 9400;

// Takes name="value" pairs off the front of `text`, up to and with the closing brace.
std::map<std::string, std::string> take_metric_labels(std::string_view& text) {
  std::map<std::string, std::string> labels;
  for (std::size_t quote = 0; (quote = text.find("=\"")) < text.find('}');) {
    std::string& value = labels[std::string(trimmed(text.substr(0, quote)))];
    std::size_t at = quote + 2;
    for (; at < text.size() && text[at] != '"'; ++at) {
      if (text[at] == '\\' && at + 1 < text.size()) ++at;
      value += text[at];
    }
    text.remove_prefix(std::min(at + 1, text.size()));
    if (text.starts_with(',')) text.remove_prefix(1);
  }
  text.remove_prefix(std::min(text.find('}'), text.size() - 1) + 1);
  return labels;
}

void add_use(UsageSample& sample, kube::Value container) {
  for (const std::string_view name : {resource::cpu, resource::memory}) {
    if (const Result<Quantity> used = parse_quantity(container["usage"][name].text())) {
      sample.use[std::string(name)] += static_cast<double>(used->nanos) / nanos_per_unit;
    }
  }
}

// Two labels whose values name what a figure is for.
using MetricKey = std::pair<const char*, const char*>;

// `opening` ends with the brace. A device that is busy throughout reads `full`.
std::map<PodName, GpuUse> read_metric(std::string_view page, std::string_view opening, double full,
                                      const MetricKey& key) {
  std::map<PodName, GpuUse> use;
  for (const std::string& line : split_list(page, '\n')) {
    if (!line.starts_with(opening)) continue;
    std::string_view rest = std::string_view(line).substr(opening.size());
    auto labels = take_metric_labels(rest);
    rest = trimmed(rest);
    double value = -1;
    std::from_chars(rest.data(), rest.data() + rest.size(), value);
    // DCGM gives a huge number for "unknown".
    if (value >= 0 && value <= full) {
      use[{labels[key.first], labels[key.second]}][labels["GPU_I_PROFILE"]] += value / full;
    }
  }
  return use;
}

// With MIG's strategy "single", a slice is asked for as a plain GPU.
std::string resource_of_profile(const PodState& pod, std::string profile) {
  std::ranges::replace(profile, '+', '.');
  const std::string slice = "nvidia.com/mig-" + profile;
  return std::ranges::count(pod.gpu_slices, slice) > 0 ? slice : std::string(resource::gpu);
}

std::map<PodName, GpuUse> read_figures(std::string_view page, const MetricKey& key) {
  // A MIG slice has only the first of these, and an older GPU only the second.
  std::map<PodName, GpuUse> use = read_metric(page, "DCGM_FI_PROF_GR_ENGINE_ACTIVE{", 1, key);
  for (auto& [pod, devices] : read_metric(page, "DCGM_FI_DEV_GPU_UTIL{", 100, key)) {
    if (devices.contains("")) use[pod][""] = devices[""];
  }
  return use;
}

// The exporter may not know whose HAMi's devices are, but we know their UUIDs.
void add_unclaimed_devices(std::string_view page, const RunningPods& running,
                           std::map<PodName, GpuUse>& use) {
  const std::map<PodName, GpuUse> by_uuid = read_figures(page, {"UUID", "pod"});
  for (const auto& [name, pod] : running) {
    if (use.contains(name)) continue;
    for (const std::string& uuid : pod.gpus.devices) {
      const auto device = by_uuid.find({uuid, ""});
      if (device != by_uuid.end() && device->second.contains(""))
        use[name][""] += device->second.at("");
    }
  }
}

// The exporter gives the whole device's figure to one sharer or to all. Figures that differ are
// the sharers' own.
void divide_among(const std::vector<const PodState*>& sharers, std::map<PodName, GpuUse>& use) {
  std::set<double> figures;
  double parts = 0;
  for (const PodState* pod : sharers) {
    parts += pod->gpus.part;
    const auto given = use.find({pod->name_space, pod->name});
    if (given != use.end()) figures.insert(given->second[""]);
  }
  if (figures.size() != 1) return;
  for (const PodState* pod : sharers) {
    use[{pod->name_space, pod->name}][""] = *figures.begin() * pod->gpus.part / parts;
  }
}

}  // namespace

std::map<PodName, GpuUse> read_gpu_use(std::string_view page, const RunningPods& running) {
  std::map<PodName, GpuUse> use = read_figures(page, {"namespace", "pod"});
  add_unclaimed_devices(page, running, use);
  // By node and device.
  std::map<std::pair<std::string, std::string>, std::vector<const PodState*>> sharers;
  for (const auto& [name, pod] : running) {
    if (pod.gpus.part == 0 || pod.gpus.devices.empty()) continue;
    sharers[{pod.node, pod.gpus.devices.front()}].push_back(&pod);
  }
  for (const auto& [device, pods] : sharers) divide_among(pods, use);
  return use;
}

void UsageSampler::sample(BackendEvents& events, const std::stop_token& stop) {
  RunningPods running;
  for (PodState& pod : pods_.all()) {
    if (!pod.has_started || pod.outcome) continue;
    PodState& entry = running[{pod.name_space, pod.name}];
    entry = std::move(pod);
  }
  if (running.empty()) return;
  std::set<std::string> namespaces;
  for (const auto& [name, pod] : running) namespaces.insert(name.first);
  if (!options_.namespaces.empty() || !sample_pods(running, "", events, stop)) {
    for (const std::string& name : namespaces) {
      note("the metrics API, in namespace " + name, sample_pods(running, name, events, stop));
    }
  }
  note("the DCGM exporter", sample_gpus(running, events, stop));
}

Status UsageSampler::sample_pods(const RunningPods& running, const std::string& name_space,
                                 BackendEvents& events, const std::stop_token& stop) const {
  BERTH_ASSIGN(const kube::Object page,
               client_.call({.path = pod_metrics.path(name_space),
                             .query = {{"labelSelector", spec::label::run_id}},
                             .stop = stop}));
  for (const kube::Value item : page["items"]) {
    const auto pod =
        running.find({kube::metadata_of(item, "namespace"), kube::metadata_of(item, "name")});
    if (pod == running.end()) continue;
    UsageSample sample{.run_id = pod->second.run_id};
    for (const kube::Value container : item["containers"]) add_use(sample, container);
    events.sampled(std::move(sample));
  }
  return {};
}

Status UsageSampler::sample_gpus(const RunningPods& running, BackendEvents& events,
                                 const std::stop_token& stop) const {
  BERTH_ASSIGN(const std::vector<std::string> urls, find_exporters(running, stop));
  Status outcome;
  for (const std::string& url : urls) {
    const auto page = http_.send({.url = url, .timeout = std::chrono::seconds(5), .stop = stop});
    if (!page || !page->ok()) {
      outcome = page ? fail(ErrorCode::unavailable, "it answered HTTP {}", page->status)
                     : fail(page.error());
      continue;
    }
    for (const auto& [name, gpus] : read_gpu_use(page->body, running)) {
      const auto pod = running.find(name);
      if (pod == running.end()) continue;
      UsageSample sample{.run_id = pod->second.run_id};
      for (const auto& [profile, busy] : gpus)
        sample.use[resource_of_profile(pod->second, profile)] += busy;
      events.sampled(std::move(sample));
    }
  }
  return outcome;
}

Result<std::vector<std::string>> UsageSampler::find_exporters(const RunningPods& running,
                                                              const std::stop_token& stop) const {
  std::vector<std::string> urls = options_.dcgm_urls;
  if (options_.dcgm_namespace.empty()) return urls;
  std::set<std::string_view> nodes;
  for (const auto& [name, pod] : running) nodes.insert(pod.node);
  const auto add = [&](kube::Value exporter) {
    const std::string_view address = exporter["status"]["podIP"].text();
    if (address.empty() || !nodes.contains(exporter["spec"]["nodeName"].text())) return;
    std::int64_t port = dcgm_port;
    for (const kube::Value container : exporter["spec"]["containers"]) {
      for (const kube::Value declared : container["ports"]) {
        if (declared["name"].text() == "metrics")
          port = kube::integer_of(declared["containerPort"]);
      }
    }
    const bool is_ipv6 = address.find(':') != std::string_view::npos;
    urls.push_back(fmt::format("http://{}{}{}:{}/metrics", is_ipv6 ? "[" : "", address,
                               is_ipv6 ? "]" : "", port));
  };
  BERTH_TRY(kube::list(client_, {kube::pods.path(options_.dcgm_namespace), options_.dcgm_selector},
                       add, stop));
  return urls;
}

void UsageSampler::note(const std::string& source, const Status& outcome) {
  if (outcome) {
    failing_.erase(source);
  } else if (outcome.error().code != ErrorCode::cancelled && failing_.insert(source).second) {
    log::warning("use is not being measured; jobs are unaffected",
                 {{"source", source}, {"cause", outcome.error().message}});
  }
}

}  // namespace berth::executor
