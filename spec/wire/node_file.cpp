#include "spec/wire/node_file.h"

#include <algorithm>
#include <map>

#include "spec/documents/field_error.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/scalars.h"
#include "spec/wire/pod_constraints.h"
#include "spec/wire/proto_json.h"
#include "spec/wire/wire_values.h"

namespace berth::spec {
namespace {

using NodeInfos = std::vector<executorapi::NodeInfo>;

constexpr std::string_view node_file_remedy = "save the output of: kubectl get nodes -o yaml";

Status expect_kind_or_null(Value value, ValueKind kind) {
  return value.is_null() ? Status() : expect_kind(value, kind);
}

Status read_node_metadata(Value node, executorapi::NodeInfo& info) {
  const Value metadata = node["metadata"];
  BERTH_TRY(expect_kind_or_null(metadata, ValueKind::map));
  if (Status named = check_plain_name("metadata.name", metadata["name"].text()); !named) {
    return fail(locate_field(node, std::move(named.error())));
  }
  info.set_name(std::string(metadata["name"].text()));
  BERTH_TRY(expect_kind_or_null(metadata["labels"], ValueKind::map));
  for (const Value label : metadata["labels"]) {
    BERTH_TRY(expect_kind_or_null(label, ValueKind::scalar));
    (*info.mutable_labels())[std::string(label.key())] = label.text();
    if (label.key() == pool_label) info.set_pool(std::string(label.text()));
  }
  return {};
}

Status read_node_spec(Value spec, executorapi::NodeInfo& info) {
  BERTH_TRY(expect_kind_or_null(spec, ValueKind::map));
  if (const Value cordon = spec["unschedulable"]; !cordon.is_null()) {
    BERTH_ASSIGN(const bool cordoned, located(cordon, parse_bool(cordon.text())));
    info.set_unschedulable(cordoned);
  }
  BERTH_TRY(expect_kind_or_null(spec["taints"], ValueKind::list));
  for (const Value given : spec["taints"]) {
    core::Taint& taint = *info.add_taints();
    BERTH_TRY(read_message(given, taint));
    if (const Result<Taint> valid = to_taint(taint); !valid) {
      return given.error("{}", valid.error().message);
    }
  }
  return {};
}

// Kubernetes lists a device that is unhealthy, or whose plugin is restarting, under `capacity` but
// not under `allocatable`. Some minutes later, or after a reboot, it lists zero under both.
void add_faulty_devices(Value capacity, executorapi::NodeInfo& info) {
  const auto count = info.labels().find("nvidia.com/gpu.count");
  const bool is_partitioned = std::ranges::any_of(info.total_resources(), [](const auto& entry) {
    return entry.first.starts_with("nvidia.com/") && entry.first != resource::gpu;
  });
  for (const Value amount : capacity) {
    const std::string name(amount.key());
    if (name.find('/') == std::string::npos) continue;
    Amount installed = parse_amount(name, amount.text()).value_or(0);
    if (installed == 0 && name == resource::gpu && count != info.labels().end() &&
        !is_partitioned) {
      installed = parse_amount(name, count->second).value_or(0);
    }
    count_as_installed(info, name, installed);
  }
}

Status read_node_status(Value status, executorapi::NodeInfo& info) {
  BERTH_TRY(expect_kind_or_null(status, ValueKind::map));
  const Value amounts = status[status["allocatable"].is_null() ? "capacity" : "allocatable"];
  BERTH_TRY(expect_kind_or_null(amounts, ValueKind::map));
  for (const Value amount : amounts) {
    BERTH_TRY(expect_kind(amount, ValueKind::scalar));
    BERTH_TRY(located(amount, parse_typed_amount(amount.key(), amount.text())));
    (*info.mutable_total_resources())[std::string(amount.key())].set_string(
        std::string(amount.text()));
  }
  *info.mutable_allocatable_resources() = info.total_resources();
  if (status["capacity"].is_map()) add_faulty_devices(status["capacity"], info);
  for (const Value condition : status["conditions"]) {
    if (condition["type"].text() != "Ready") continue;
    if (!equal_ignoring_case(condition["status"].text(), "True")) info.set_unschedulable(true);
  }
  return {};
}

class NodeCollector {
 public:
  Status add_document(Value root) {
    if (root.is_scalar()) return root.error("this is not a list of nodes; {}", node_file_remedy);
    if (root.is_map() && !root["items"].exists()) return add_node(root);
    const Value items = root.is_list() ? root : root["items"];
    BERTH_TRY(expect_kind_or_null(items, ValueKind::list));
    for (const Value item : items) {
      BERTH_TRY(add_node(item));
    }
    return {};
  }

  NodeInfos take() && { return std::move(nodes_); }

 private:
  Status add_node(Value value) {
    BERTH_TRY(expect_kind(value, ValueKind::map));
    if (const Value kind = value["kind"];
        kind.is_scalar() && !equal_ignoring_case(kind.text(), "Node")) {
      return kind.error("is {}, not Node; {}", quote(kind.text()), node_file_remedy);
    }
    if (!value["metadata"].exists()) {
      return value.error("has no metadata, so it is not a node; {}", node_file_remedy);
    }
    BERTH_ASSIGN(executorapi::NodeInfo node, read_node(value));
    // A node that has yet to register has no resources, but it does have conditions.
    if (node.total_resources().empty() && !node.unschedulable()) {
      return value.error("has no status.allocatable; give its cpu and memory there");
    }
    if (const Result<ReportedNode> usable = to_node(node, {}); !usable) {
      return value.error("{}", usable.error().message);
    }
    const Value name = value["metadata"]["name"];
    if (const auto [first, is_new] = lines_.try_emplace(name.text(), name.line()); !is_new) {
      return name.error("{} is also on line {}; keep one", quote(name.text()), first->second);
    }
    nodes_.push_back(std::move(node));
    return {};
  }

  NodeInfos nodes_;
  std::map<std::string_view, std::uint32_t> lines_;
};

Result<NodeInfos> nodes_of_document(const DocumentPtr& document) {
  NodeCollector collector;
  for (const Value root : document->roots()) {
    BERTH_TRY(collector.add_document(root));
  }
  NodeInfos nodes = std::move(collector).take();
  if (nodes.empty()) return invalid("{}: holds no nodes; {}", document->source, node_file_remedy);
  return nodes;
}

}  // namespace

void count_as_installed(executorapi::NodeInfo& node, const std::string& device, Amount installed) {
  // Pods that are not ours are counted under the priority zero.
  constexpr std::int32_t out_of_order = 1;
  const auto amount_in = [&](const QuantityMap& amounts) -> Amount {
    const auto found = amounts.find(device);
    return found == amounts.end() ? 0 : parse_amount(device, found->second.string()).value_or(0);
  };
  if (installed <= amount_in(node.total_resources())) return;
  (*node.mutable_total_resources())[device].set_string(format_amount(device, installed));
  (*(*node.mutable_non_armada_allocated_resources())[out_of_order].mutable_resources())[device]
      .set_string(format_amount(device, installed - amount_in(node.allocatable_resources())));
}

Result<executorapi::NodeInfo> read_node(Value node) {
  BERTH_TRY(expect_kind(node, ValueKind::map));
  executorapi::NodeInfo info;
  BERTH_TRY(read_node_metadata(node, info));
  BERTH_TRY(read_node_spec(node["spec"], info));
  BERTH_TRY(read_node_status(node["status"], info));
  return info;
}

Result<NodeInfos> read_node_file(const std::filesystem::path& path) {
  return read_document(path).and_then(nodes_of_document);
}

Result<NodeInfos> parse_node_file(std::string text, std::string source) {
  return parse_document(std::move(text), std::move(source)).and_then(nodes_of_document);
}

Result<ExecutorRecord> to_executor_record(std::string executor,
                                          std::span<const executorapi::NodeInfo> nodes,
                                          Time last_heard) {
  ExecutorShape shape{.name = std::move(executor)};
  NodeConditions conditions;
  BERTH_TRY(check_each("nodes", nodes, [&](const executorapi::NodeInfo& given) -> Status {
    BERTH_ASSIGN(ReportedNode node, to_node(given, {}));
    if (node.condition != NodeCondition{}) conditions[node.shape.name] = std::move(node.condition);
    node.shape.gpu_sharing = GpuSharing::any;
    shape.nodes.push_back(std::move(node.shape));
    return {};
  }));
  std::ranges::sort(shape.nodes, {}, &NodeShape::name);
  return ExecutorRecord{std::make_shared<const ExecutorShape>(std::move(shape)),
                        std::make_shared<const NodeConditions>(std::move(conditions)), last_heard};
}

}  // namespace berth::spec
