#include "spec/jobs/job_metadata.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include "model/text.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"

namespace berth::spec {
namespace {

constexpr std::string_view job_id_placeholder = "{JobId}";
// Kubernetes's limit.
constexpr std::size_t most_annotation_bytes = 256 << 10;
constexpr std::size_t longest_gang_id = 1023;
constexpr std::size_t longest_name_list = 4096;

bool has_placeholder(std::string_view text) {
  return text.find(job_id_placeholder) != std::string_view::npos;
}

std::string with_job_id(std::string_view text, std::string_view job_id) {
  return absl::StrReplaceAll(std::string(text),
                             {{"{{JobId}}", "JobId"}, {"{JobId}", std::string(job_id)}});
}

std::string annotation_field(std::string_view key) { return "annotations" + path_step(key); }

Status check_job_labels(const StringMap& labels) {
  for (const auto& [key, value] : labels) {
    BERTH_TRY(has_placeholder(value)
                  ? check_label("labels", key, with_job_id(value, to_text(JobId{})))
                  : check_label("labels", key, value));
  }
  return {};
}

// The annotations that have a meaning, found in one pass. Each is null if absent.
struct KnownAnnotations {
  using Entry = const StringMap::value_type*;
  Entry gang_id = nullptr;
  Entry cardinality = nullptr;
  Entry uniformity_label = nullptr;
  Entry fail_fast = nullptr;
  Entry requeue = nullptr;
  Entry price_band = nullptr;
  Entry external_uri = nullptr;
  Entry pools = nullptr;
  Entry clusters = nullptr;
  Entry hold = nullptr;
  Entry retries = nullptr;
  Entry limit_requeues = nullptr;
  Entry headless_service = nullptr;
  bool mentions_gpus = false;
  bool mentions_topology = false;

  void notice(const StringMap::value_type& entry) {
    const std::string_view key = entry.first;
    if (key == annotation::gang_id) gang_id = &entry;
    if (key == annotation::gang_cardinality) cardinality = &entry;
    if (key == annotation::gang_uniformity_label) uniformity_label = &entry;
    if (key == annotation::fail_fast) fail_fast = &entry;
    if (key == annotation::requeue_if_preempted) requeue = &entry;
    if (key == annotation::price_band) price_band = &entry;
    if (key == annotation::external_job_uri) external_uri = &entry;
    if (key == annotation::pools) pools = &entry;
    if (key == annotation::clusters) clusters = &entry;
    if (key == annotation::hold) hold = &entry;
    if (key == annotation::retries) retries = &entry;
    if (key == annotation::requeue_at_limit) limit_requeues = &entry;
    if (key == annotation::headless_service) headless_service = &entry;
    mentions_gpus |= key == annotation::gpu_fraction || key == annotation::gpu_memory;
    mentions_topology |=
        key.starts_with("kueue.x-k8s.io/podset-") || key == annotation::topology_wait;
  }
};

Result<KnownAnnotations> survey_annotations(const StringMap& annotations) {
  KnownAnnotations known;
  std::size_t bytes = 0;
  for (const auto& entry : annotations) {
    // Unlike a label's, an annotation's prefix may have capitals.
    if (!is_qualified_name(entry.first) && !is_qualified_name(absl::AsciiStrToLower(entry.first))) {
      return fail(check_label_key(annotation_field(entry.first), entry.first).error());
    }
    bytes += entry.first.size() + entry.second.size();
    known.notice(entry);
  }
  if (bytes > most_annotation_bytes) {
    return invalid("annotations: hold {} bytes, and Kubernetes takes {}; shorten them", bytes,
                   most_annotation_bytes);
  }
  return known;
}

Result<bool> read_flag_annotation(KnownAnnotations::Entry entry) {
  if (entry == nullptr || entry->second.empty()) return false;
  Result<bool> flag = parse_bool(entry->second);
  if (!flag) return invalid("{}: {}", annotation_field(entry->first), flag.error().message);
  return flag;
}

Result<std::vector<std::string>> read_list_annotation(KnownAnnotations::Entry entry) {
  if (entry == nullptr || entry->second.empty()) return {};
  BERTH_TRY(check_plain_name(annotation_field(entry->first), entry->second, longest_name_list));
  return split_list(entry->second);
}

Result<std::uint16_t> read_count_annotation(KnownAnnotations::Entry entry) {
  if (entry == nullptr) return 0;
  const auto count = to_number<std::uint16_t>(trimmed(entry->second));
  if (count && *count <= most_repeats) return *count;
  return invalid("{}: {} is not a count from 0 to {}", annotation_field(entry->first),
                 quote(entry->second), most_repeats);
}

Status check_headless_service(KnownAnnotations::Entry entry, const SubmissionConfig& rules) {
  if (entry == nullptr) return {};
  const std::string field = annotation_field(entry->first);
  if (!rules.allow_headless_services) {
    return invalid(
        "{}: this site lets no job name a service (allowHeadlessServices); use the "
        "names that every gang gets",
        field);
  }
  return check_dns_label(field, entry->second);
}

Status check_price_band(KnownAnnotations::Entry entry) {
  if (entry == nullptr) return {};
  const std::string band = absl::AsciiStrToUpper(entry->second);
  if (band.size() == 1 && band[0] >= 'A' && band[0] <= 'H') return {};
  return invalid("{}: {} is not a price band; give a letter from A to H",
                 annotation_field(entry->first), quote(entry->second));
}

Result<std::uint32_t> read_cardinality(KnownAnnotations::Entry entry,
                                       const SubmissionConfig& rules) {
  std::uint32_t size = 0;
  if (entry == nullptr || !absl::SimpleAtoi(entry->second, &size) || size == 0) {
    return invalid("{}: {}; give the number of jobs in the gang",
                   annotation_field(annotation::gang_cardinality),
                   entry == nullptr ? "is missing" : quote(entry->second) + " is not a count");
  }
  if (size > rules.max_gang_size && !rules.for_any_site) {
    return invalid("{}: {} is above this site's limit; give at most {}",
                   annotation_field(entry->first), size, rules.max_gang_size);
  }
  return size;
}

Result<std::optional<GangSpec>> read_gang(const KnownAnnotations& known,
                                          const SubmissionConfig& rules) {
  if (known.gang_id == nullptr) return std::nullopt;
  static const std::string id_field = annotation_field(annotation::gang_id);
  BERTH_TRY(check_plain_name(id_field, known.gang_id->second, longest_gang_id));
  if (rules.add_gang_id_label) {
    BERTH_TRY(check_label_value(id_field, known.gang_id->second));
  }
  BERTH_ASSIGN(const std::uint32_t size, read_cardinality(known.cardinality, rules));
  if (size == 1) return std::nullopt;

  GangSpec gang{known.gang_id->second, size, rules.default_uniformity_label};
  if (known.uniformity_label != nullptr) gang.uniformity_label = known.uniformity_label->second;
  if (!gang.uniformity_label.empty()) {
    static const std::string label_field = annotation_field(annotation::gang_uniformity_label);
    BERTH_TRY(check_label_key(label_field, gang.uniformity_label));
  }
  return gang;
}

}  // namespace

Result<JobAnnotations> prepare_metadata(api::JobSubmitRequestItem& item,
                                        const SubmissionConfig& rules) {
  BERTH_TRY(check_job_labels(item.labels()));
  JobAnnotations meaning;
  BERTH_ASSIGN(meaning.ties, read_ties(item));
  if (meaning.ties.array || !meaning.ties.references.empty()) remove_ties(item);
  BERTH_ASSIGN(const KnownAnnotations known, survey_annotations(item.annotations()));
  BERTH_TRY(check_price_band(known.price_band));
  BERTH_TRY(check_headless_service(known.headless_service, rules));
  BERTH_ASSIGN(meaning.gang, read_gang(known, rules));
  if (meaning.gang && meaning.ties.array) {
    return invalid("{}: a task cannot be a gang; submit a gang for each index",
                   annotation_field(annotation::array));
  }
  BERTH_ASSIGN(meaning.extras.held, read_flag_annotation(known.hold));
  BERTH_ASSIGN(meaning.extras.retries_left, read_count_annotation(known.retries));
  BERTH_ASSIGN(meaning.extras.limit_requeues_left, read_count_annotation(known.limit_requeues));
  BERTH_ASSIGN(meaning.fail_fast, read_flag_annotation(known.fail_fast));
  BERTH_ASSIGN(meaning.requeue_if_preempted, read_flag_annotation(known.requeue));
  BERTH_ASSIGN(meaning.pools, read_list_annotation(known.pools));
  BERTH_ASSIGN(meaning.clusters, read_list_annotation(known.clusters));
  meaning.mentions_gpus = known.mentions_gpus;
  meaning.mentions_topology = known.mentions_topology;

  if (item.external_job_uri().empty() && known.external_uri != nullptr) {
    item.set_external_job_uri(known.external_uri->second);
  }
  if (rules.add_gang_id_label && known.gang_id != nullptr) {
    (*item.mutable_labels())[annotation::gang_id] = known.gang_id->second;
  }
  if (meaning.gang && !meaning.gang->uniformity_label.empty()) {
    (*item.mutable_annotations())[annotation::gang_uniformity_label] =
        meaning.gang->uniformity_label;
  }
  return meaning;
}

void fill_in_job_id(StringMap& entries, std::string_view job_id) {
  for (auto& entry : entries) {
    if (entry.first.starts_with(annotation::file_prefix)) continue;
    if (has_placeholder(entry.second)) entry.second = with_job_id(entry.second, job_id);
  }
}

}  // namespace berth::spec
