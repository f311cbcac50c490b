#include "spec/jobs/gang_spreading.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include <fmt/ranges.h>

#include "model/topology.h"
#include "spec/documents/field_error.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/names.h"
#include "spec/wire/pod_constraints.h"

namespace berth::spec {
namespace {

constexpr std::string_view anti_affinity_field =
    "affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution";
constexpr std::string_view namespace_name_label = "kubernetes.io/metadata.name";
// These stand for values that are not known yet. No selector can name them.
constexpr std::string_view value_of_each_job = "{JobId}";
constexpr std::string_view value_of_whole_gang = "{gang}";

// With those that the lease and the executor add.
Labels labels_of_pod(const GangSpreading::Member& member, std::string_view queue) {
  Labels labels = member.labels;
  labels[label::job_id] = labels[label::run_id] = value_of_each_job;
  labels[label::gang_run] = value_of_whole_gang;
  labels[label::queue] = queue.empty() ? value_of_whole_gang : queue;
  labels[label::pod_number] = "0";
  labels[label::pod_count] = "1";
  labels[label::preemptible] = member.is_preemptible ? "true" : "false";
  return labels;
}

// The pods that a term is about, with its keys turned into its own pod's values.
struct PodSelector {
  std::set<Expression> on_labels;
  std::set<std::string> namespaces;
  // Further namespaces, as far as their names decide.
  std::optional<std::set<Expression>> on_namespace;

  [[nodiscard]] bool selects(const std::string& pod_namespace, const Labels& labels) const {
    const auto holds = [&](const Expression& each) {
      const auto found = labels.find(each.key);
      return matches(each, found == labels.end() ? nullptr : &found->second);
    };
    const auto admits = [&](const Expression& each) { return matches(each, &pod_namespace); };
    return std::ranges::all_of(on_labels, holds) &&
           (namespaces.contains(pod_namespace) ||
            (on_namespace && std::ranges::all_of(*on_namespace, admits)));
  }
};

std::string selector_text(const std::set<Expression>& expressions) {
  std::vector<std::string> parts;
  for (const auto& [key, op, values] : expressions) {
    if (op == Operator::exists || op == Operator::does_not_exist) {
      parts.push_back(op == Operator::exists ? key : "!" + key);
    } else if (values.size() == 1) {
      parts.push_back(key + (op == Operator::in ? "=" : "!=") + values.front());
    } else {
      parts.push_back(fmt::format("{} {} ({})", key, op == Operator::in ? "in" : "notin",
                                  fmt::join(values, ",")));
    }
  }
  return parts.empty() ? "*" : fmt::format("{}", fmt::join(parts, ","));
}

std::string selector_text(const PodSelector& selector) {
  std::vector<std::string> places(selector.namespaces.begin(), selector.namespaces.end());
  if (selector.on_namespace) places.push_back(selector_text(*selector.on_namespace));
  return fmt::format("{} in namespace {}", selector_text(selector.on_labels),
                     fmt::join(places, " or "));
}

// Nothing if it can match no other pod.
Result<std::optional<PodSelector>> to_pod_selector(const core::PodAffinityTerm& term,
                                                   const std::string& pod_namespace,
                                                   const Labels& own) {
  if (!term.has_labelselector()) return std::nullopt;
  PodSelector selector{.namespaces = {term.namespaces().begin(), term.namespaces().end()}};
  for (const std::string& name : term.namespaces()) BERTH_TRY(check_dns_label("namespaces", name));
  BERTH_ASSIGN(selector.on_labels, inside("labelSelector", to_expressions(term.labelselector())));
  if (term.has_namespaceselector()) {
    BERTH_ASSIGN(selector.on_namespace,
                 inside("namespaceSelector", to_expressions(term.namespaceselector())));
    // Berth does not know a namespace's other labels, and members that are apart can always bind.
    std::erase_if(*selector.on_namespace,
                  [](const Expression& each) { return each.key != namespace_name_label; });
  } else if (selector.namespaces.empty()) {
    selector.namespaces.insert(pod_namespace);
  }
  for (const auto& [keys, op] : {std::pair(&term.matchlabelkeys(), Operator::in),
                                 std::pair(&term.mismatchlabelkeys(), Operator::not_in)}) {
    for (const std::string& key : *keys) {
      const auto found = own.find(key);
      if (found == own.end()) continue;
      if (found->second.find(value_of_each_job) == std::string::npos) {
        selector.on_labels.insert({key, op, {found->second}});
      } else if (op == Operator::in) {
        return std::nullopt;
      }
    }
  }
  return selector;
}

}  // namespace

Status GangSpreading::add(const api::JobSubmitRequestItem& item, bool is_preemptible) {
  Member& member = members_.emplace_back(
      Member{item.namespace_(), {item.labels().begin(), item.labels().end()}, is_preemptible});
  const auto& terms =
      item.pod_spec().affinity().podantiaffinity().requiredduringschedulingignoredduringexecution();
  return check_each(anti_affinity_field, terms, [&](const core::PodAffinityTerm& term) -> Status {
    if (term.topologykey() != label::hostname) return {};
    BERTH_TRY(to_pod_selector(term, member.pod_namespace, member.labels));
    member.terms.push_back(term);
    has_terms_ = true;
    return {};
  });
}

Result<std::vector<Spreading>> GangSpreading::settle(std::string_view queue,
                                                     std::uint32_t cardinality) const {
  if (!has_terms_) return {};
  std::vector<Spreading> spreadings(members_.size());
  std::vector<Labels> labels;
  std::map<std::string, PodSelector> selectors;
  for (std::size_t place = 0; place < members_.size(); ++place) {
    const Member& member = members_[place];
    labels.push_back(labels_of_pod(member, queue));
    for (const core::PodAffinityTerm& term : member.terms) {
      BERTH_ASSIGN(auto selector, to_pod_selector(term, member.pod_namespace, labels.back()));
      if (!selector) continue;
      const std::string& text = spreadings[place].avoids.emplace_back(selector_text(*selector));
      selectors.try_emplace(text, std::move(*selector));
    }
  }
  // Terms that match no member count too, since finding that out takes a look at each member.
  if (selectors.size() > most_spreading_terms) {
    return invalid("{}: the gang's members have {} different terms for {}; give at most {}",
                   anti_affinity_field, selectors.size(), label::hostname, most_spreading_terms);
  }
  for (const auto& [text, selector] : selectors) {
    // It may yet match a member that comes with another request.
    bool matters = members_.size() < cardinality;
    for (std::size_t place = 0; place < members_.size(); ++place) {
      if (!selector.selects(members_[place].pod_namespace, labels[place])) continue;
      spreadings[place].matches.push_back(text);
      matters = true;
    }
    if (matters) continue;
    for (Spreading& spreading : spreadings) std::erase(spreading.avoids, text);
  }
  return spreadings;
}

}  // namespace berth::spec
