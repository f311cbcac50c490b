// Cordoning, uncordoning and requeueing many places in one call.

#include <algorithm>
#include <set>

#include "server/api/places.h"
#include "server/api/services.h"
#include "spec/documents/label_selector.h"
#include "spec/documents/scalars.h"
#include "spec/wire/window_values.h"

namespace berth::server {
namespace {

using Places = std::set<NodeAddress>;

// A cordon outlives its node, so it can be lifted where nothing is.
enum class Lifting : bool { no, yes };

Result<Places> find_selected_places(const Ledger& ledger, const v1::Scope& scope) {
  if (!scope.cluster().empty()) BERTH_TRY(check_place_exists(ledger, {scope.cluster(), ""}));
  BERTH_ASSIGN(const auto selector, spec::parse_selector(scope.selector()));
  const auto nodes = select_nodes(ledger.executors(), scope.cluster(), selector);
  if (!nodes.empty()) return Places(nodes.begin(), nodes.end());
  return fail(ErrorCode::not_found, "no node matches {}; try it with berth nodes --selector",
              spec::quote(scope.selector()));
}

Result<Places> find_places(const Ledger& ledger, const v1::Scope& scope, Lifting lifting) {
  const auto& cordons = ledger.catalog().cordons;
  if (!scope.selector().empty()) {
    BERTH_ASSIGN(Places selected, find_selected_places(ledger, scope));
    if (lifting == Lifting::yes) {
      std::erase_if(selected, [&](const NodeAddress& place) { return !cordons.contains(place); });
    }
    return selected;
  }
  Places places;
  if (scope.all() && lifting == Lifting::yes) {
    for (const auto& [place, cordon] : cordons) places.insert(place);
  } else if (scope.all()) {
    for (const ExecutorRecord& record : ledger.executors()) places.insert({record.shape->name, ""});
  }
  for (const v1::Place& named : scope.places()) {
    const NodeAddress& place = *places.insert({named.cluster(), named.node()}).first;
    if (lifting == Lifting::no || !cordons.contains(place)) {
      BERTH_TRY(check_place_exists(ledger, place));
    }
  }
  return places;
}

v1::ScopeResponse list_places(const Places& places) {
  v1::ScopeResponse response;
  for (const auto& [cluster, node] : places) {
    v1::Place& place = *response.add_places();
    place.set_cluster(cluster);
    place.set_node(node);
  }
  return response;
}

// A rule asks for one permission, and a scope with both nodes and clusters needs the other too.
template <Lifting lifting>
Status set_cordons(Services& services, const ExchangePtr& exchange,
                   const v1::ScopeRequest& request) {
  BERTH_TRY(spec::check_scope(request.scope()));
  const Request why = to_request(exchange->caller(), request.reason());
  const auto use = [&](Ledger& ledger, Time now) -> Result<v1::ScopeResponse> {
    BERTH_ASSIGN(const Places places, find_places(ledger, request.scope(), lifting));
    if (std::ranges::any_of(places, [](const auto& place) { return !place.node.empty(); })) {
      BERTH_TRY(services.gate.allows(exchange->caller(), spec::Permission::cordon_nodes, {}));
    }
    store::Catalog edits;
    for (const NodeAddress& place : places) {
      edits.cordons[place] = lifting == Lifting::yes ? nullptr : make_cordon(ledger, place, why);
    }
    BERTH_TRY(ledger.edit_catalog(edits, now));
    // Whoever lifts many cordons at once has not looked at each node's health.
    if (lifting == Lifting::yes && !request.scope().places().empty()) {
      for (const NodeAddress& place : places) ledger.engine().forgive(place);
    }
    return list_places(places);
  };
  return reply_after_commit(services, exchange, use);
}

Status requeue_scope(Services& services, const ExchangePtr& exchange,
                     const v1::ScopeRequest& request) {
  BERTH_TRY(spec::check_scope(request.scope()));
  const Request why = to_request(exchange->caller(), request.reason());
  const auto use = [&](Ledger& ledger, Time now) -> Result<v1::ScopeResponse> {
    BERTH_ASSIGN(const Places places, find_places(ledger, request.scope(), Lifting::no));
    std::uint64_t jobs = 0;
    for (const NodeAddress& place : places) jobs += ledger.engine().requeue(place, why, now);
    v1::ScopeResponse response = list_places(places);
    response.set_requeued_jobs(jobs);
    return response;
  };
  return reply_after_commit(services, exchange, use, &Ledger::after_orders);
}

}  // namespace

void add_scope_methods(Router& router) {
  router.add("berth.v1.Maintenance.Cordon", set_cordons<Lifting::no>);
  router.add("berth.v1.Maintenance.Uncordon", set_cordons<Lifting::yes>);
  router.add("berth.v1.Maintenance.Requeue", requeue_scope);
}

}  // namespace berth::server
