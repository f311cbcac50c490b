#include "spec/wire/window_values.h"

#include <algorithm>
#include <array>

#include "spec/documents/label_selector.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/wire/wire_values.h"

namespace berth::spec {
namespace {

constexpr int most_places_in_scope = 10'000;

Status read_window_scope(const v1::Scope& scope, MaintenanceWindow& window) {
  BERTH_TRY(check_scope(scope));
  window.cluster = scope.cluster();
  if (!scope.selector().empty()) {
    BERTH_ASSIGN(window.selector, parse_selector(scope.selector()));
  }
  for (const v1::Place& place : scope.places()) {
    if (!place.node().empty()) {
      window.nodes.push_back({place.cluster(), place.node()});
    } else if (scope.places_size() == 1) {
      window.cluster = place.cluster();
    } else {
      return invalid("scope.places: a window covers nodes or one cluster; give {} one of its own",
                     quote(place.cluster()));
    }
  }
  std::ranges::sort(window.nodes);
  window.nodes.erase(std::unique(window.nodes.begin(), window.nodes.end()), window.nodes.end());
  return {};
}

}  // namespace

Status check_scope(const v1::Scope& scope) {
  const std::array given{!scope.places().empty(), !scope.selector().empty(), scope.all()};
  if (std::ranges::count(given, true) != 1) {
    return invalid("scope: give exactly one of places, selector and all");
  }
  if (!scope.cluster().empty()) {
    if (scope.selector().empty()) {
      return invalid("scope.cluster: goes only with a selector; give a whole cluster as a place");
    }
    BERTH_TRY(check_plain_name("scope.cluster", scope.cluster()));
  }
  if (scope.places_size() > most_places_in_scope) {
    return invalid("scope.places: give at most {}, or use a selector", most_places_in_scope);
  }
  for (const v1::Place& place : scope.places()) {
    BERTH_TRY(check_plain_name("scope.places.cluster", place.cluster()));
    if (!place.node().empty()) BERTH_TRY(check_plain_name("scope.places.node", place.node()));
  }
  if (!scope.selector().empty()) BERTH_TRY(parse_selector(scope.selector()));
  return {};
}

Result<MaintenanceWindow> to_window(const v1::Window& window) {
  if (window.name().empty() || !is_label_value(window.name())) {
    return invalid(
        "name: {} cannot name a window; use at most 63 letters, digits and inner '-', '_' or '.'",
        quote(window.name()));
  }
  MaintenanceWindow read{.name = window.name(),
                         .from = to_time(window.starts()),
                         .until = end_of(window),
                         .reason = window.reason(),
                         .user = window.user()};
  if (read.from == Time{}) return invalid("starts: give a time after 1970, or none for now");
  if (read.until <= read.from) {
    return invalid("ends: {} is not after the start, {}; give a later end", format_time(read.until),
                   format_time(read.from));
  }
  BERTH_TRY(read_window_scope(window.scope(), read));
  return read;
}

Time end_of(const v1::Window& window) {
  return window.has_ends() ? to_time(window.ends()) : Time::max();
}

}  // namespace berth::spec
