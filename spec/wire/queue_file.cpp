#include "spec/wire/queue_file.h"

#include <algorithm>
#include <set>

#include "spec/documents/field_error.h"
#include "spec/documents/scalars.h"
#include "spec/documents/skipped_keys.h"
#include "spec/wire/message_shape.h"
#include "spec/wire/proto_json.h"
#include "spec/wire/wire_values.h"

namespace berth::spec {
namespace {

constexpr std::string_view queue_api_version = "armadaproject.io/v1beta1";

bool is_top_level(Value root, Value entry) { return root[entry.key()].index() == entry.index(); }

bool is_envelope_key(std::string_view key) {
  return equal_ignoring_case(key, "apiVersion") || equal_ignoring_case(key, "kind") ||
         holds_anchors(key);
}

// A file has the keys of Armada's queue and those of our definition side by side.
const std::vector<std::string>& queue_file_keys() {
  static const std::vector<std::string> keys = [] {
    std::vector<std::string> all = shape_of(*v1::QueueDefinition::descriptor()).keys;
    std::erase(all, "queue");
    const std::vector<std::string>& armadas = shape_of(*api::Queue::descriptor()).keys;
    all.insert(all.end(), armadas.begin(), armadas.end());
    return all;
  }();
  return keys;
}

Status read_queue_keys(Value root, v1::QueueDefinition& queue, SkippedKeys& skipped) {
  if (const Value nested = root["queue"]; nested.exists()) {
    return nested.error("a queue's keys go beside kind, and its name under name");
  }
  const auto skip_nested = [&](Value unknown, std::span<const std::string> known) {
    if (!is_top_level(root, unknown)) skipped.add(unknown, known);
  };
  BERTH_TRY(read_message(root, *queue.mutable_queue(), skip_nested));
  BERTH_TRY(read_message(root, queue, skip_nested));
  for (const Value entry : root) {
    const bool known = std::ranges::any_of(queue_file_keys(), [&](const std::string& key) {
      return equal_ignoring_case(key, entry.key());
    });
    if (!known && !is_envelope_key(entry.key())) skipped.add(entry, queue_file_keys());
  }
  return {};
}

Result<v1::QueueDefinition> read_queue_document(Value root, SkippedKeys& skipped) {
  v1::QueueDefinition queue;
  queue.mutable_queue()->set_priority_factor(1);
  BERTH_TRY(read_queue_keys(root, queue, skipped));

  // A file that granted nothing under Armada must not grant every right here.
  for (const Value owners : {root["userOwners"], root["groupOwners"]}) {
    if (!owners.empty()) skipped.remark(owners, "is skipped, as in armadactl; use permissions");
  }
  queue.mutable_queue()->clear_user_owners();
  queue.mutable_queue()->clear_group_owners();

  Config anywhere;
  anywhere.submission.for_any_site = true;
  if (Status valid = validate_queue(queue, anywhere, {}); !valid) {
    return fail(locate_field(root, std::move(valid.error())));
  }
  return queue;
}

// A slip in a policy changes which jobs are retried, so no key is skipped.
Result<api::RetryPolicy> read_policy_document(Value root) {
  api::RetryPolicy policy;
  Status keys;
  BERTH_TRY(read_message(root, policy, [&](Value unknown, std::span<const std::string> known) {
    if (!keys || (is_top_level(root, unknown) && is_envelope_key(unknown.key()))) return;
    keys = unknown.error("{}", describe_unknown_key(unknown.key(), known));
  }));
  BERTH_TRY(keys);
  if (Result<RetryPolicy> valid = to_retry_policy(policy); !valid) {
    return fail(locate_field(root, std::move(valid.error())));
  }
  return policy;
}

// By kind and name.
using DefinedNames = std::set<std::pair<std::string_view, std::string>>;

Status check_name_is_new(Value root, std::string_view kind, const std::string& name,
                         DefinedNames& names) {
  if (names.emplace(kind, name).second) return {};
  return root["name"].error("{} is defined twice in this file; keep one", quote(name));
}

Status add_queue_file_document(Value root, QueueFile& file, DefinedNames& names,
                               SkippedKeys& skipped) {
  BERTH_TRY(expect_kind(root, ValueKind::map));
  if (const Value version = root["apiVersion"];
      version.exists() && version.text() != queue_api_version) {
    return version.error("is {}; give {}", quote(version.text()), queue_api_version);
  }
  const Value kind = root["kind"];
  if (equal_ignoring_case(kind.text(), "Queue")) {
    BERTH_ASSIGN(file.queues.emplace_back(), read_queue_document(root, skipped));
    return check_name_is_new(root, "Queue", file.queues.back().queue().name(), names);
  }
  if (equal_ignoring_case(kind.text(), "RetryPolicy")) {
    BERTH_ASSIGN(file.retry_policies.emplace_back(), read_policy_document(root));
    return check_name_is_new(root, "RetryPolicy", file.retry_policies.back().name(), names);
  }
  if (kind.exists()) return kind.error("is {}; give Queue or RetryPolicy", quote(kind.text()));
  return root.error("kind: is missing; give Queue or RetryPolicy");
}

Result<QueueFile> queue_file_of_document(const DocumentPtr& document) {
  const std::vector<Value> roots = document->roots();
  if (roots.empty()) {
    return invalid("{}: is empty; give a document of kind Queue or RetryPolicy", document->source);
  }
  QueueFile file;
  DefinedNames names;
  SkippedKeys skipped;
  for (const Value root : roots) {
    BERTH_TRY(add_queue_file_document(root, file, names, skipped));
  }
  skipped.append_to(file.warnings);
  return file;
}

}  // namespace

Result<QueueFile> read_queue_file(const std::filesystem::path& path) {
  return read_document(path).and_then(queue_file_of_document);
}

Result<QueueFile> parse_queue_file(std::string text, std::string source) {
  return parse_document(std::move(text), std::move(source)).and_then(queue_file_of_document);
}

}  // namespace berth::spec
