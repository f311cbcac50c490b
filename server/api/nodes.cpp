// Listing, finding and describing nodes.

#include <fmt/ranges.h>

#include "berth/v1/nodes.pb.h"
#include "server/api/places.h"
#include "server/api/surveys.h"
#include "server/messages/conversions.h"
#include "server/messages/sickness.h"
#include "spec/documents/label_selector.h"
#include "spec/documents/scalars.h"
#include "spec/wire/pod_constraints.h"
#include "spec/wire/window_values.h"

namespace berth::server {
namespace {

constexpr std::size_t most_nodes_per_page = 5000;
constexpr std::size_t usual_survey_page = 50;
constexpr std::size_t largest_survey_page = 500;

using Cordons = decltype(store::Catalog::cordons);

void describe_gpus(v1::Node& node, const NodeStanding& standing) {
  // In the order of GpuSharing.
  constexpr std::array sharing_names{"none", "within_namespace", "any"};
  node.set_gpu_sharing(sharing_names.at(static_cast<std::size_t>(standing.gpu_sharing)));
  node.set_unusable_gpus(to_whole_units(resource::gpu, standing.unusable_gpus));
  for (const GpuStanding& used : standing.gpus) {
    v1::Node::Gpu& gpu = *node.add_gpus();
    gpu.set_index(used.index);
    gpu.set_allocated(to_whole_units(resource::gpu, used.allocated));
    for (const JobId job : used.jobs) gpu.add_job_ids(to_text(job));
  }
}

void describe_sickness(v1::Sickness& described, const Sickness& sickness) {
  described.set_treatment(treatment_name(sickness.treatment));
  described.set_condition(sickness.condition);
  described.set_reason(sickness.reason);
  set_time(described, &v1::Sickness::mutable_trial_at, sickness.trial_at.value_or(Time{}));
}

void describe_node(v1::Node& node, const NodeStanding& standing, const Cordons& cordons) {
  node.set_cluster(standing.address.executor);
  node.set_name(standing.address.node);
  node.set_pool(standing.pool);
  set_amounts(*node.mutable_allocatable(), standing.allocatable);
  set_amounts(*node.mutable_allocated(), standing.allocated);
  set_amounts(*node.mutable_foreign(), standing.condition.foreign_use);
  set_amounts(*node.mutable_free(), standing.free);
  set_amounts(*node.mutable_reserved(), standing.reserved);
  node.mutable_closed_by()->Add(standing.closed_by.begin(), standing.closed_by.end());
  node.set_unschedulable(standing.condition.unschedulable);
  node.set_cordoned(standing.cordoned);
  node.set_runs(standing.runs);
  node.set_cluster_silent(standing.is_in_silent_cluster);
  node.mutable_topology()->Add(standing.topology.begin(), standing.topology.end());
  describe_gpus(node, standing);
  if (!standing.window.empty()) {
    node.set_window(standing.window);
    set_time(node, &v1::Node::mutable_window_starts, standing.window_from);
    if (standing.window_until != Time::max()) {
      set_time(node, &v1::Node::mutable_window_ends, standing.window_until);
    }
  }
  if (standing.sickness) describe_sickness(*node.mutable_sickness(), *standing.sickness);
  if (const auto own = cordons.find(standing.address); own != cordons.end()) {
    node.set_cordon_reason(own->second->reason);
  }
  if (const auto clusters = cordons.find({standing.address.executor}); clusters != cordons.end()) {
    node.set_cluster_cordoned(true);
    node.set_cluster_cordon_reason(clusters->second->reason);
  }
}

// Copies only the cordons that bear on these nodes.
Result<Cordons> find_cordons(Services& services, std::span<const NodeStanding> nodes) {
  return services.loop.inspect([&](Ledger& ledger, Time) -> Result<Cordons> {
    const Cordons& all = ledger.catalog().cordons;
    Cordons found;
    for (const NodeStanding& node : nodes) {
      for (const NodeAddress& place : {node.address, NodeAddress{node.address.executor}}) {
        if (const auto cordon = all.find(place); cordon != all.end()) found.insert(*cordon);
      }
    }
    return found;
  });
}

// What hidden jobs hold of a GPU still counts.
void leave_out_hidden_jobs(const Engine& engine, const Caller& caller, NodeStanding& node) {
  for (GpuStanding& gpu : node.gpus) {
    std::erase_if(gpu.jobs,
                  [&](JobId job) { return !may_see_jobs_of(caller, engine.job_set_of(job)); });
  }
}

Status describe_nodes(Services& services, const Caller& caller,
                      google::protobuf::RepeatedPtrField<v1::Node>& described,
                      std::span<NodeStanding> nodes) {
  if (caller.watchable_queues) {
    BERTH_TRY(services.loop.inspect([&](Ledger& ledger, Time) -> Status {
      for (NodeStanding& node : nodes) leave_out_hidden_jobs(ledger.engine(), caller, node);
      return {};
    }));
  }
  BERTH_ASSIGN(const Cordons cordons, find_cordons(services, nodes));
  for (const NodeStanding& node : nodes) describe_node(*described.Add(), node, cordons);
  return {};
}

// A page token is the address of the page's first node, as "node/cluster". Kubernetes allows no
// slash in a node's name.
Status list_nodes(Services& services, const ExchangePtr& exchange,
                  const v1::ListNodesRequest& request) {
  const std::string& token = request.page_token();
  const std::size_t slash = token.find('/');
  const std::size_t size = request.page_size() == 0
                               ? most_nodes_per_page
                               : std::min<std::size_t>(request.page_size(), most_nodes_per_page);
  NodeSurvey question{.filters = {request.cluster(), request.pool(), request.name()},
                      .first = {token.substr(slash + 1), token.substr(0, slash)},
                      .page_size = size + 1};
  if (!request.selector().empty()) {
    BERTH_ASSIGN(question.filters.selector, spec::parse_selector(request.selector()));
  }
  const auto reply = [&services, exchange, size](NodeSurvey& survey) -> Status {
    v1::NodeList list;
    if (survey.nodes.size() > size) {
      const NodeAddress& next = survey.nodes.back().address;
      list.set_next_page_token(next.node + '/' + next.executor);
      survey.nodes.pop_back();
    }
    BERTH_TRY(describe_nodes(services, exchange->caller(), *list.mutable_nodes(), survey.nodes));
    return reply_now(exchange, list);
  };
  return take_survey(services, exchange, std::move(question), reply);
}

Result<NodeFilters> read_node_filters(const v1::NodeSurveyRequest& request) {
  NodeFilters filters{request.cluster(), request.pool()};
  const std::string search = lower_case(request.search());
  const std::size_t slash = search.rfind('/');
  filters.name_sought = trimmed(std::string_view(search).substr(slash + 1));
  if (slash != std::string::npos) {
    filters.cluster_sought = trimmed(std::string_view(search).substr(0, slash));
  }
  filters.domain = split_list(request.domain(), '/');
  std::ranges::replace(filters.domain, std::string("-"), std::string());
  const auto state = std::ranges::find(node_state_names, request.state());
  if (state != node_state_names.end()) {
    filters.state = static_cast<NodeState>(state - node_state_names.begin());
  } else if (!request.state().empty()) {
    return invalid("state: {} is no state of a node; give one of {}", spec::quote(request.state()),
                   fmt::join(node_state_names, ", "));
  }
  return filters;
}

// How many levels there are down to the one that is named. Zero stands for grouping by pool.
Result<std::size_t> depth_of_level(const std::string& name,
                                   const std::vector<std::string>& levels) {
  if (name.empty()) return 0;
  if (name == "*") {
    return levels.size() - (levels.size() > 1 && levels.back() == "kubernetes.io/hostname" ? 1 : 0);
  }
  const auto found = std::ranges::find(levels, name);
  if (found != levels.end()) return found - levels.begin() + 1;
  return invalid("level: {} is not in scheduling.topologyLevels; give one of [{}]",
                 spec::quote(name), fmt::join(levels, ", "));
}

void describe_node_sums(v1::NodeSurvey::Group& group, const NodeSums& sums) {
  group.mutable_path()->Add(sums.path.begin(), sums.path.end());
  group.set_nodes(sums.nodes);
  group.set_open_nodes(sums.open_nodes);
  group.set_idle_nodes(sums.idle_nodes);
  group.set_sick_nodes(sums.sick_nodes);
  group.set_runs(sums.runs);
  set_amounts(*group.mutable_capacity(), sums.capacity);
  set_amounts(*group.mutable_allocated(), sums.allocated);
  set_amounts(*group.mutable_free(), sums.free);
  set_amounts(*group.mutable_reserved(), sums.reserved);
  for (std::size_t shade = 0; shade < shade_names.size(); ++shade) {
    (*group.mutable_nodes_by_shade())[std::string(shade_names.at(shade))] = sums.by_shade.at(shade);
  }
  for (const NodeSquare& node : sums.squares) {
    v1::NodeSurvey::Square& square = *group.add_squares();
    square.set_cluster(node.address.executor);
    square.set_name(node.address.node);
    square.set_shade(std::string(shade_names.at(static_cast<std::size_t>(node.shade))));
    square.set_fill(node.fill);
    square.set_runs(node.runs);
  }
}

Result<v1::NodeSurvey> describe_node_survey(Services& services, const Caller& caller,
                                            NodeSurvey& survey,
                                            const std::vector<std::string>& levels) {
  v1::NodeSurvey wire;
  describe_node_sums(*wire.mutable_total(), survey.total);
  for (std::size_t state = 0; state < node_state_names.size(); ++state) {
    (*wire.mutable_nodes_by_state())[std::string(node_state_names.at(state))] =
        survey.by_state.at(state);
  }
  for (const NodeSums& group : survey.groups) describe_node_sums(*wire.add_groups(), group);
  wire.set_total_groups(survey.total_groups);
  wire.mutable_levels()->Add(levels.begin(), levels.end());
  if (survey.depth > 0) wire.set_level(levels.at(survey.depth - 1));
  BERTH_TRY(describe_nodes(services, caller, *wire.mutable_nodes(), survey.nodes));
  BERTH_TRY(services.loop.inspect([&](Ledger& ledger, Time) -> Status {
    for (const ExecutorRecord& record : ledger.executors()) wire.add_clusters(record.shape->name);
    for (const std::string& pool : ledger.engine().pools()) wire.add_pools(pool);
    return {};
  }));
  return wire;
}

Status survey_nodes(Services& services, const ExchangePtr& exchange,
                    const v1::NodeSurveyRequest& request) {
  const std::string& order = request.order();
  if (!order.empty() && order != "name" && order != "free") {
    return invalid("order: {} is no order; give name or free", spec::quote(order));
  }
  const std::vector<std::string> levels = services.config.get()->scheduling.topology_levels;
  NodeSurvey question{
      .most_free_first = order == "free",
      .skip = request.skip(),
      .page_size = request.page_size() == 0
                       ? usual_survey_page
                       : std::min<std::size_t>(request.page_size(), largest_survey_page)};
  BERTH_ASSIGN(question.filters, read_node_filters(request));
  BERTH_ASSIGN(question.depth, depth_of_level(request.level(), levels));
  question.kind = question.depth == 0 ? NodeSurvey::Kind::by_pool : NodeSurvey::Kind::by_domain;
  const auto reply = [&services, exchange, levels](NodeSurvey& survey) -> Status {
    BERTH_ASSIGN(const v1::NodeSurvey wire,
                 describe_node_survey(services, exchange->caller(), survey, levels));
    return reply_now(exchange, wire);
  };
  return take_survey(services, exchange, std::move(question), reply);
}

void describe_tenancy(v1::NodeDescription::Run& wire, const NodeDetails::Tenancy& run,
                      const Caller& caller) {
  if (run.job_set && may_see_jobs_of(caller, run.job_set)) {
    wire.set_job_id(to_text(run.job));
    wire.set_queue(run.job_set->queue);
    wire.set_job_set(run.job_set->name);
  }
  wire.set_phase(std::string(run_phase_names.at(static_cast<std::size_t>(run.phase))));
  set_amounts(*wire.mutable_held(), run.held);
  for (const std::uint16_t index : run.gpus) wire.add_gpus(index);
  set_time(wire, &v1::NodeDescription::Run::mutable_leased, run.leased_at);
  set_time(wire, &v1::NodeDescription::Run::mutable_limit, run.limit.value_or(Time{}));
}

Result<v1::NodeDescription> describe_one_node(Services& services, const Caller& caller,
                                              const v1::Place& request) {
  const NodeAddress place{request.cluster(), request.node()};
  v1::NodeDescription wire;
  const auto look = [&](Ledger& ledger, Time now) -> Result<NodeDetails> {
    BERTH_TRY(check_place_exists(ledger, place));
    std::optional<NodeDetails> found = ledger.engine().describe_node(place, now);
    if (!found) return invalid("node: is empty; name one of those that berth nodes lists");
    leave_out_hidden_jobs(ledger.engine(), caller, found->standing);
    const std::optional<JobId> reserved = found->reserved_for;
    if (reserved && may_see_jobs_of(caller, ledger.engine().job_set_of(*reserved))) {
      wire.set_reserved_for(to_text(*reserved));
    }
    return std::move(*found);
  };
  BERTH_ASSIGN(const NodeDetails details, services.loop.inspect(look));
  BERTH_ASSIGN(const Cordons cordons, find_cordons(services, {&details.standing, 1}));
  describe_node(*wire.mutable_node(), details.standing, cordons);
  if (cordons.contains(place)) wire.set_cordoned_by(cordons.at(place)->user);
  for (const NodeDetails::Tenancy& run : details.runs)
    describe_tenancy(*wire.add_runs(), run, caller);
  wire.mutable_labels()->insert(details.labels.begin(), details.labels.end());
  for (const Taint& taint : details.taints) wire.add_taints(spec::format_taint(taint));
  const auto config = services.config.get();
  for (const std::string& level : config->scheduling.topology_levels) wire.add_levels(level);
  return wire;
}

Status preview_scope(Services& services, const ExchangePtr& exchange,
                     const v1::ScopePreviewRequest& request) {
  const v1::Scope& scope = request.scope();
  BERTH_TRY(spec::check_scope(scope));
  PlaceSurvey question{.cluster = scope.cluster(), .from = spec::to_time(request.starts())};
  for (const v1::Place& place : scope.places())
    question.places.push_back({place.cluster(), place.node()});
  std::ranges::sort(question.places);
  if (!scope.selector().empty()) {
    BERTH_ASSIGN(question.selector, spec::parse_selector(scope.selector()));
  }
  BERTH_TRY(services.loop.inspect(
      [&](Ledger& ledger, Time) { return check_scope_exists(ledger, scope); }));
  return take_survey(services, exchange, std::move(question),
                     [exchange](const PlaceSurvey& survey) {
                       v1::ScopePreview preview;
                       preview.set_nodes(survey.tally.nodes);
                       preview.set_cordoned_nodes(survey.tally.cordoned_nodes);
                       preview.set_sick_nodes(survey.tally.sick_nodes);
                       preview.set_jobs(survey.tally.jobs);
                       preview.set_jobs_with_gangs(survey.tally.jobs_with_gangs);
                       preview.set_jobs_in_the_way(survey.tally.jobs_in_the_way);
                       return reply_now(exchange, preview);
                     });
}

}  // namespace

void add_node_methods(Router& router) {
  router.add("berth.v1.Clusters.ListNodes", list_nodes);
  router.add("berth.v1.Nodes.SurveyNodes", survey_nodes);
  router.add("berth.v1.Nodes.DescribeNode", describe_one_node);
  router.add("berth.v1.Nodes.PreviewScope", preview_scope);
}

}  // namespace berth::server
