#include "server/rest/routes.h"

#include <algorithm>

#include "berth/v1/options.pb.h"
#include "net/text/encoding.h"

namespace berth::server {

std::string_view field_in_segment(std::string_view segment) {
  return segment.starts_with('{') ? segment.substr(1, segment.size() - 2) : "";
}

std::optional<RestRoute::Bindings> RestRoute::match(std::span<const std::string> path) const {
  if (path.size() != segments.size()) return std::nullopt;
  Bindings bindings;
  for (std::size_t i = 0; i < path.size(); ++i) {
    const std::string_view field = field_in_segment(segments[i]);
    if (field.empty() ? path[i] != segments[i] : path[i].empty()) return std::nullopt;
    if (!field.empty()) bindings.emplace_back(field, path[i]);
  }
  return bindings;
}

std::optional<std::vector<std::string>> split_path(std::string_view path) {
  if (!path.starts_with('/')) return std::nullopt;
  std::vector<std::string> segments;
  while (!path.empty()) {
    const std::size_t end = std::min(path.find('/', 1), path.size());
    auto segment = net::percent_decode(path.substr(1, end - 1));
    if (!segment) return std::nullopt;
    segments.push_back(std::move(*segment));
    path.remove_prefix(end);
  }
  return segments;
}

std::vector<RestRoute> find_routes(
    std::span<const google::protobuf::MethodDescriptor* const> methods) {
  std::vector<RestRoute> routes;
  for (const auto* method : methods) {
    if (!method->options().HasExtension(v1::route)) continue;
    const v1::Route& route = method->options().GetExtension(v1::route);
    auto segments = split_path(route.path());
    BERTH_CHECK(segments && !method->client_streaming());
    routes.push_back({method, route.verb(), route.path(), route.body(), std::move(*segments)});
  }
  // A brace sorts after every letter.
  std::ranges::stable_sort(routes, {}, &RestRoute::pattern);
  return routes;
}

}  // namespace berth::server
