#include "spec/jobs/job_topology.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "model/text.h"
#include "model/topology.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"

namespace berth::spec {
namespace {

constexpr const char* nested_segments = "kueue.x-k8s.io/podset-slice-required-topology-constraints";

tl::unexpected<Error> refuse_topology(const char* key, std::string_view problem) {
  return invalid("annotations{}: {}", path_step(key), problem);
}

bool ends_with_word(std::string_view label, std::string_view word, std::string_view marks) {
  return label.size() > word.size() && label.ends_with(word) &&
         marks.find(label[label.size() - word.size() - 1]) != std::string_view::npos;
}

class TopologyReader {
 public:
  TopologyReader(const StringMap& annotations, const Config& config)
      : annotations_(annotations), config_(config) {}

  Result<TopologyRequest> read(std::uint32_t members) && {
    if (!text_of(nested_segments).empty()) {
      return refuse_topology(
          nested_segments,
          fmt::format("a gang has segments on one level; use {}", annotation::segment_topology));
    }
    BERTH_ASSIGN(request_.required, read_level(annotation::required_topology));
    BERTH_ASSIGN(request_.preferred, read_level(annotation::preferred_topology));
    BERTH_ASSIGN(request_.segment_level, read_level(annotation::segment_topology));
    BERTH_TRY(read_segment_size(members));
    BERTH_TRY(read_wait());
    if (!config_.submission.for_any_site) BERTH_TRY(check_order());
    return std::move(request_);
  }

 private:
  [[nodiscard]] std::string_view text_of(const char* key) const {
    const auto found = annotations_.find(key);
    return found == annotations_.end() ? "" : trimmed(found->second);
  }

  Result<std::string> read_level(const char* key) const {
    const std::string_view name = text_of(key);
    if (name.empty()) return {};
    if (config_.submission.for_any_site) {
      BERTH_TRY(check_label_key("annotations" + path_step(key), name));
      return std::string(name);
    }
    Result<std::string> level = find_level(name, config_.scheduling.topology_levels);
    if (!level) return refuse_topology(key, level.error().message);
    return level;
  }

  Status read_segment_size(std::uint32_t members) {
    constexpr const char* key = annotation::segment_size;
    const std::string_view text = text_of(key);
    if (request_.segment_level.empty()) {
      if (text.empty()) return {};
      return refuse_topology(key, fmt::format("a segment needs a level; add the annotation {}",
                                              annotation::segment_topology));
    }
    if (text.empty()) {
      return refuse_topology(annotation::segment_topology,
                             fmt::format("a segment needs a size; add the annotation {}", key));
    }
    request_.segment_size = to_number<std::uint32_t>(text).value_or(0);
    if (request_.segment_size == 0) {
      return refuse_topology(
          key, quote(text) + " is not a count; give the number of members in a segment");
    }
    if (members % request_.segment_size == 0) return {};
    std::uint32_t divisor = std::min({request_.segment_size, members, 100'000U});
    while (members % divisor != 0) --divisor;
    return refuse_topology(
        key, fmt::format("segments of {} do not divide a gang of {}; give a size that does, such "
                         "as {}",
                         request_.segment_size, members, divisor));
  }

  Status read_wait() {
    constexpr const char* key = annotation::topology_wait;
    const std::string_view text = text_of(key);
    if (request_.preferred.empty()) {
      if (text.empty()) return {};
      return refuse_topology(key, fmt::format("there is no preferred level to wait for; add {}, or "
                                              "remove the wait",
                                              annotation::preferred_topology));
    }
    const Result<Duration> wait =
        text.empty() ? config_.scheduling.topology_wait : parse_duration(text);
    if (!wait) return refuse_topology(key, wait.error().message);
    const std::int64_t seconds = std::chrono::ceil<std::chrono::seconds>(*wait).count();
    if (seconds < 0 || seconds > INT32_MAX) {
      return refuse_topology(key, "give a time from 0s to 68 years, or require the level");
    }
    request_.wait_seconds = static_cast<std::uint32_t>(seconds);
    return {};
  }

  [[nodiscard]] Status check_order() const {
    if (request_.required.empty()) return {};
    const auto depth = [&](const std::string& level) {
      return std::ranges::find(config_.scheduling.topology_levels, level);
    };
    // A level that is not given comes after all others.
    if (depth(request_.preferred) <= depth(request_.required)) {
      return refuse_topology(
          annotation::preferred_topology,
          fmt::format("{} is not finer than the required {}; prefer a finer level, or none",
                      request_.preferred, request_.required));
    }
    if (depth(request_.segment_level) >= depth(request_.required)) return {};
    return refuse_topology(
        annotation::segment_topology,
        fmt::format("{} is coarser than the required {}; give segments a finer level",
                    request_.segment_level, request_.required));
  }

  const StringMap& annotations_;
  const Config& config_;
  TopologyRequest request_;
};

}  // namespace

Result<std::string> find_level(std::string_view name, std::span<const std::string> levels) {
  if (levels.empty()) {
    return invalid(
        "{} is not a known level, since this site has none; list its node labels in "
        "scheduling.topologyLevels",
        quote(name));
  }
  if (std::ranges::count(levels, name) > 0) return std::string(name);
  // A whole name comes before the end of one.
  for (const std::string_view marks : {"/", "-._"}) {
    std::vector<std::string> meant;
    for (const std::string& level : levels) {
      if (level_noun(level) == name || ends_with_word(level, name, marks)) meant.push_back(level);
    }
    if (meant.size() == 1) return meant.front();
    if (meant.empty()) continue;
    return invalid("{} could be {}; give the whole label", quote(name), fmt::join(meant, " or "));
  }
  return invalid("{} is not a known level; use one of: {}", quote(name), fmt::join(levels, ", "));
}

Result<TopologyRequest> read_topology(const StringMap& annotations, std::uint32_t members,
                                      const Config& config) {
  return TopologyReader(annotations, config).read(members);
}

Status check_same_topology(const TopologyRequest& own, const TopologyRequest& earlier,
                           std::string_view gang_id) {
  if (own == earlier) return {};
  const auto words = [](const TopologyRequest& request) {
    const auto level = [](const std::string& label) { return label.empty() ? "none" : label; };
    return std::array{level(request.required), level(request.preferred),
                      level(request.segment_level), std::to_string(request.segment_size),
                      fmt::format("{}s", request.wait_seconds)};
  };
  constexpr std::array keys{annotation::required_topology, annotation::preferred_topology,
                            annotation::segment_topology, annotation::segment_size,
                            annotation::topology_wait};
  const auto ours = words(own);
  const auto theirs = words(earlier);
  std::size_t field = 0;
  while (field + 1 < keys.size() && ours.at(field) == theirs.at(field)) ++field;
  return refuse_topology(
      keys.at(field), fmt::format("is {}, but the earlier jobs of gang {} have {}; make them agree",
                                  ours.at(field), quote(gang_id), theirs.at(field)));
}

void remove_topology_annotations(StringMap& annotations) {
  for (const char* key : {annotation::required_topology, annotation::preferred_topology,
                          annotation::segment_topology, annotation::segment_size}) {
    annotations.erase(key);
  }
}

}  // namespace berth::spec
