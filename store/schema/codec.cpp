#include "store/schema/codec.h"

#include <array>
#include <memory>

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include "berth/storage.pb.h"
#include "model/text.h"
#include "spec/wire/compression.h"

namespace berth::store {
namespace {

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

tl::unexpected<Error> damaged(const google::protobuf::MessageLite& message) {
  return fail(ErrorCode::data_loss,
              "a stored {} cannot be read; restore the database from a backup",
              message.GetTypeName());
}

void put_amounts(Repeated<storage::Amount>& out, const ResourceList& amounts) {
  for (const auto& [resource, amount] : amounts) {
    storage::Amount& entry = *out.Add();
    entry.set_resource(resource);
    entry.set_amount(amount);
  }
}

ResourceList get_amounts(const Repeated<storage::Amount>& entries) {
  ResourceList amounts;
  for (const storage::Amount& entry : entries) amounts.set(entry.resource(), entry.amount());
  return amounts;
}

template <typename Pairs>
void put_pairs(Repeated<storage::Pair>& out, const Pairs& pairs) {
  for (const auto& [key, value] : pairs) {
    storage::Pair& pair = *out.Add();
    pair.set_key(key);
    pair.set_value(value);
  }
}

template <typename Pairs>
Pairs get_pairs(const Repeated<storage::Pair>& stored) {
  Pairs pairs;
  for (const storage::Pair& pair : stored) pairs.insert(pairs.end(), {pair.key(), pair.value()});
  return pairs;
}

template <typename TaintOrToleration>
storage::Taint& put_taint(Repeated<storage::Taint>& out, const TaintOrToleration& taint) {
  storage::Taint& stored = *out.Add();
  stored.set_key(taint.key);
  stored.set_value(taint.value);
  stored.set_effect(static_cast<std::uint32_t>(taint.effect));
  return stored;
}

void put_tolerations(Repeated<storage::Taint>& out, const std::vector<Toleration>& tolerations) {
  for (const Toleration& each : tolerations) put_taint(out, each).set_any_value(each.any_value);
}

std::vector<Toleration> get_tolerations(const Repeated<storage::Taint>& stored) {
  std::vector<Toleration> tolerations;
  for (const storage::Taint& each : stored) {
    tolerations.push_back(
        {each.key(), each.value(), each.any_value(), static_cast<TaintEffect>(each.effect())});
  }
  return tolerations;
}

void put_expressions(Repeated<storage::SchedulingKey::Expression>& out,
                     const std::vector<Expression>& expressions) {
  for (const Expression& expression : expressions) {
    storage::SchedulingKey::Expression& stored = *out.Add();
    stored.set_key(expression.key);
    stored.set_op(static_cast<std::uint32_t>(expression.op));
    stored.mutable_values()->Add(expression.values.begin(), expression.values.end());
  }
}

std::vector<Expression> get_expressions(const Repeated<storage::SchedulingKey::Expression>& all) {
  std::vector<Expression> expressions;
  for (const auto& stored : all) {
    expressions.push_back({stored.key(),
                           static_cast<Operator>(stored.op()),
                           {stored.values().begin(), stored.values().end()}});
  }
  return expressions;
}

void put_term(storage::SchedulingKey::Term& stored, const AffinityTerm& term) {
  put_expressions(*stored.mutable_on_labels(), term.on_labels);
  put_expressions(*stored.mutable_on_name(), term.on_name);
}

AffinityTerm get_term(const storage::SchedulingKey::Term& stored) {
  return {get_expressions(stored.on_labels()), get_expressions(stored.on_name())};
}

void put_node_shape(storage::ExecutorShape::Node& stored, const NodeShape& node) {
  stored.set_name(node.name);
  stored.set_pool(node.pool);
  put_amounts(*stored.mutable_allocatable(), node.allocatable);
  put_pairs(*stored.mutable_labels(), node.labels);
  for (const Taint& taint : node.taints) put_taint(*stored.mutable_taints(), taint);
  stored.set_gpu_sharing(static_cast<std::uint32_t>(node.gpu_sharing));
}

NodeShape get_node_shape(const storage::ExecutorShape::Node& stored) {
  NodeShape node{.name = stored.name(),
                 .pool = stored.pool(),
                 .allocatable = get_amounts(stored.allocatable()),
                 .labels = get_pairs<Labels>(stored.labels()),
                 .gpu_sharing = static_cast<GpuSharing>(stored.gpu_sharing())};
  for (const storage::Taint& taint : stored.taints()) {
    node.taints.push_back({taint.key(), taint.value(), static_cast<TaintEffect>(taint.effect())});
  }
  return node;
}

}  // namespace

Digest digest_of(std::string_view bytes) {
  static const EVP_MD* const sha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  BERTH_CHECK(EVP_Digest(bytes.data(), bytes.size(), hash.data(), nullptr, sha256, nullptr) == 1);
  Digest digest;
  for (std::size_t i = 0; i < 8; ++i) {
    digest.high = digest.high << 8U | hash.at(i);
    digest.low = digest.low << 8U | hash.at(i + 8);
  }
  return digest;
}

Digest digest_of(const JobSet& job_set) { return digest_of(job_set.queue + '\0' + job_set.name); }

std::string compress(const google::protobuf::MessageLite& message) {
  return spec::compress_bytes(message.SerializeAsString());
}

Status decompress(std::string_view bytes, google::protobuf::MessageLite& message) {
  const auto plain = spec::decompress_bytes(bytes, std::numeric_limits<int>::max());
  return plain ? parse(*plain, message) : Status(damaged(message));
}

Status parse(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return damaged(message);
  return {};
}

std::string encode(const SchedulingKey& key) {
  storage::SchedulingKey stored;
  put_amounts(*stored.mutable_request(), key.request);
  put_pairs(*stored.mutable_node_selector(), key.node_selector);
  if (key.affinity) {
    stored.set_has_affinity(true);
    for (const AffinityTerm& term : *key.affinity) put_term(*stored.add_affinity(), term);
  }
  put_tolerations(*stored.mutable_tolerations(), key.tolerations);
  stored.set_priority_class(key.priority_class);
  stored.set_pod_namespace(key.pod_namespace);
  stored.mutable_pools()->Add(key.pools.begin(), key.pools.end());
  stored.mutable_clusters()->Add(key.clusters.begin(), key.clusters.end());
  put_pairs(*stored.mutable_avoided_nodes(), key.avoided_nodes);
  stored.set_added_memory(key.added_memory);
  stored.set_runtime_class(key.runtime_class);
  stored.set_states_overhead(key.states_overhead);
  stored.set_never_preempts(key.never_preempts);
  stored.set_gpu_memory(key.gpu_memory);
  for (const PreferredTerm& preferred : key.preferences) {
    storage::SchedulingKey::PreferredTerm& stored_term = *stored.add_preferences();
    stored_term.set_weight(preferred.weight);
    put_term(*stored_term.mutable_term(), preferred.term);
  }
  stored.set_required_level(key.topology.required);
  stored.set_preferred_level(key.topology.preferred);
  stored.set_topology_wait_seconds(key.topology.wait_seconds);
  stored.set_segment_level(key.topology.segment_level);
  stored.set_segment_size(key.topology.segment_size);
  const auto& [avoids, matches] = key.spreading;
  stored.mutable_spreading_avoids()->Add(avoids.begin(), avoids.end());
  stored.mutable_spreading_matches()->Add(matches.begin(), matches.end());
  return stored.SerializeAsString();
}

Result<SchedulingKey> decode_key(std::string_view bytes) {
  storage::SchedulingKey stored;
  BERTH_TRY(parse(bytes, stored));
  SchedulingKey key{
      .request = get_amounts(stored.request()),
      .node_selector = get_pairs<Labels>(stored.node_selector()),
      .tolerations = get_tolerations(stored.tolerations()),
      .priority_class = stored.priority_class(),
      .pod_namespace = stored.pod_namespace(),
      .pools = {stored.pools().begin(), stored.pools().end()},
      .clusters = {stored.clusters().begin(), stored.clusters().end()},
      .avoided_nodes = get_pairs<std::vector<NodeAddress>>(stored.avoided_nodes()),
      .added_memory = stored.added_memory(),
      .runtime_class = stored.runtime_class(),
      .states_overhead = stored.states_overhead(),
      .never_preempts = stored.never_preempts(),
      .gpu_memory = stored.gpu_memory(),
      .topology = {stored.required_level(), stored.preferred_level(),
                   stored.topology_wait_seconds(), stored.segment_level(), stored.segment_size()},
      .spreading = {{stored.spreading_avoids().begin(), stored.spreading_avoids().end()},
                    {stored.spreading_matches().begin(), stored.spreading_matches().end()}}};
  for (const auto& preferred : stored.preferences()) {
    key.preferences.push_back({preferred.weight(), get_term(preferred.term())});
  }
  if (stored.has_affinity()) {
    key.affinity.emplace();
    for (const auto& term : stored.affinity()) key.affinity->push_back(get_term(term));
  }
  return key;
}

std::string encode(const ExecutorShape& shape) {
  storage::ExecutorShape stored;
  stored.set_name(shape.name);
  put_amounts(*stored.mutable_minimum_job_size(), shape.minimum_job_size);
  stored.mutable_namespaces()->Add(shape.namespaces.begin(), shape.namespaces.end());
  stored.set_max_pod_sets(shape.max_pod_sets);
  for (const NodeShape& node : shape.nodes) put_node_shape(*stored.add_nodes(), node);
  for (const NodeTemplate& kind : shape.node_templates) {
    storage::ExecutorShape::NodeTemplate& stored_kind = *stored.add_node_templates();
    put_node_shape(*stored_kind.mutable_node(), kind.node);
    stored_kind.set_max_nodes(kind.max_nodes);
    stored_kind.set_timeout_seconds(kind.timeout / std::chrono::seconds(1));
    stored_kind.set_pause_seconds(kind.pause / std::chrono::seconds(1));
  }
  stored.set_knows_runtime_classes(shape.runtime_classes.has_value());
  for (const auto& [name, runtime] : shape.runtime_classes.value_or(RuntimeClasses())) {
    storage::ExecutorShape::RuntimeClass& stored_class = *stored.add_runtime_classes();
    stored_class.set_name(name);
    put_amounts(*stored_class.mutable_overhead(), runtime.overhead);
    put_pairs(*stored_class.mutable_node_selector(), runtime.node_selector);
    put_tolerations(*stored_class.mutable_tolerations(), runtime.tolerations);
  }
  return compress(stored);
}

Result<ExecutorShape> decode_shape(std::string_view bytes) {
  storage::ExecutorShape stored;
  BERTH_TRY(decompress(bytes, stored));
  ExecutorShape shape{.name = stored.name(),
                      .minimum_job_size = get_amounts(stored.minimum_job_size()),
                      .namespaces = {stored.namespaces().begin(), stored.namespaces().end()},
                      .max_pod_sets = stored.max_pod_sets()};
  for (const auto& node : stored.nodes()) shape.nodes.push_back(get_node_shape(node));
  for (const auto& kind : stored.node_templates()) {
    shape.node_templates.push_back({get_node_shape(kind.node()), kind.max_nodes(),
                                    std::chrono::seconds(kind.timeout_seconds()),
                                    std::chrono::seconds(kind.pause_seconds())});
  }
  if (!stored.knows_runtime_classes()) return shape;
  RuntimeClasses& classes = shape.runtime_classes.emplace();
  for (const storage::ExecutorShape::RuntimeClass& runtime : stored.runtime_classes()) {
    classes[runtime.name()] = {get_amounts(runtime.overhead()),
                               get_pairs<Labels>(runtime.node_selector()),
                               get_tolerations(runtime.tolerations())};
  }
  return shape;
}

std::string encode(const NodeConditions& conditions) {
  storage::NodeConditions stored;
  for (const auto& [name, condition] : conditions) {
    storage::NodeConditions::Node& node = *stored.add_nodes();
    node.set_name(name);
    put_amounts(*node.mutable_foreign_use(), condition.foreign_use);
    node.set_unschedulable(condition.unschedulable);
    for (const auto& [type, message] : condition.problems)
      (*node.mutable_problems())[type] = message;
  }
  return compress(stored);
}

Result<NodeConditions> decode_conditions(std::string_view bytes) {
  storage::NodeConditions stored;
  BERTH_TRY(decompress(bytes, stored));
  NodeConditions conditions;
  for (const storage::NodeConditions::Node& node : stored.nodes()) {
    NodeCondition condition{get_amounts(node.foreign_use()), node.unschedulable()};
    for (const auto& [type, message] : node.problems())
      condition.problems.push_back({type, message});
    std::ranges::sort(condition.problems, {}, &NodeProblem::type);
    conditions.insert(conditions.end(), {node.name(), std::move(condition)});
  }
  return conditions;
}

std::string encode_gpus(std::span<const std::uint16_t> gpus) {
  return gpus.empty() ? "" : fmt::format("{}", fmt::join(gpus, ","));
}

std::vector<std::uint16_t> decode_gpus(std::string_view text) {
  std::vector<std::uint16_t> gpus;
  for (const std::string& part : split_list(text)) {
    if (const auto index = to_number<std::uint16_t>(part)) gpus.push_back(*index);
  }
  return gpus;
}

v1::Failure to_message(const Failure& failure) {
  v1::Failure message;
  message.set_cause(static_cast<api::Cause>(failure.cause));
  message.set_message(clean_text(failure.message));
  message.set_category(failure.category);
  message.set_subcategory(failure.subcategory);
  for (const ContainerFailure& container : failure.containers) {
    api::ContainerStatus& status = *message.add_containers();
    status.set_name(container.name);
    status.set_exitcode(container.exit_code);
    status.set_reason(container.reason);
    status.set_message(container.message);
    status.set_cause(static_cast<api::Cause>(container.cause));
  }
  return message;
}

}  // namespace berth::store
