#include "server/executors/polled_cluster.h"

#include <absl/container/inlined_vector.h>
#include <absl/strings/str_join.h>

#include "server/executors/listing.h"
#include "server/messages/encoded_parts.h"

namespace berth::server {
namespace {

using executorapi::NodeInfo;
using EncodedFields = absl::InlinedVector<std::string_view, 64>;

// These change with every run. We keep that account ourselves.
bool tells_of_use(int field) {
  return field == NodeInfo::kAvailableResourcesFieldNumber ||
         field == NodeInfo::kResourceUsageByQueueAndPoolFieldNumber;
}

// Go writes a map's entries in another order each time. This looks `depth` messages down.
std::string with_fields_sorted(std::string_view message, int depth) {
  std::vector<std::string> fields;
  const bool is_valid = for_each_field(message, [&](const EncodedField& field) {
    std::string& text = fields.emplace_back(field.whole);
    if (depth == 0 || !field.content) return;
    text.resize(text.size() - field.content->size());
    text += with_fields_sorted(*field.content, depth - 1);
  });
  std::ranges::sort(fields);
  return is_valid ? absl::StrJoin(fields, "") : std::string(message);
}

// An entry of `run_ids_by_state` has the id in field 1 and the state in field 2.
bool add_run_on_node(RunListing& listing, std::string_view entry, std::string_view node) {
  std::string_view run_id;
  int state = 0;
  const bool is_valid = for_each_field(entry, [&](const EncodedField& field) {
    if (field.number == 1) run_id = field.content.value_or("");
    if (field.number == 2) state = static_cast<unsigned char>(field.whole.at(1));
  });
  // A finished pod is listed until we cancel it, but takes no room on its node.
  add_listed_run(listing, run_id, state == api::SUCCEEDED || state == api::FAILED ? "" : node);
  return is_valid;
}

}  // namespace

Result<RunListing> PolledCluster::take(const executorapi::LeaseRequest& poll) {
  ++polls_;
  RunListing listing{.executor = poll.executor_id(), .resend = true};
  for (const std::string_view node : encoded_nodes(poll)) {
    if (take_node(node, listing)) continue;
    return invalid("nodes: one is not a valid NodeInfo; check that its text is UTF-8");
  }
  absl::erase_if(known_, [&](const auto& entry) {
    if (entry.second.poll != polls_) reported_.remove(entry.first);
    return entry.second.poll != polls_;
  });
  for (const std::string& run_id : poll.unassigned_job_run_ids())
    add_listed_run(listing, run_id, "");
  return listing;
}

bool PolledCluster::take_node(std::string_view encoded, RunListing& listing) {
  std::string name;
  EncodedFields description;
  EncodedFields runs;
  std::string foreign_use;
  const bool is_valid = for_each_field(encoded, [&](const EncodedField& field) {
    if (field.number == NodeInfo::kNameFieldNumber && field.content) name = *field.content;
    if (field.number == NodeInfo::kRunIdsByStateFieldNumber && field.content) {
      runs.push_back(*field.content);
    } else if (field.number == NodeInfo::kNonArmadaAllocatedResourcesFieldNumber) {
      foreign_use += field.whole;
    } else if (!tells_of_use(field.number)) {
      description.push_back(field.whole);
    }
  });
  const auto add_run = [&](std::string_view run) { return add_run_on_node(listing, run, name); };
  if (!is_valid || !std::ranges::all_of(runs, add_run)) return false;

  std::ranges::sort(description);
  // A map of priorities, whose values hold maps of resources.
  std::string fields = with_fields_sorted(foreign_use, 2);
  fields.reserve(encoded.size());
  for (const std::string_view field : description) fields += field;
  const auto [known, is_new] = known_.try_emplace(name);
  known->second.poll = polls_;
  if (!is_new && known->second.fields == fields) return true;

  NodeInfo node;
  if (!node.ParseFromArray(encoded.data(), static_cast<int>(encoded.size()))) return false;
  known->second.fields = fields;
  if (!reported_.put(node)) reported_.remove(name);
  return true;
}

}  // namespace berth::server
