#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <google/protobuf/descriptor.h>

namespace berth::server {

// A method's `route` option.
struct RestRoute {
  const google::protobuf::MethodDescriptor* method = nullptr;
  std::string verb;
  // Such as /v1/queue/{name}.
  std::string pattern;
  bool takes_body = false;
  std::vector<std::string> segments;

  // Armada's routes ignore what they do not know, as its clients expect. Berth's own refuse it,
  // since a misspelt `node` would otherwise mean the whole cluster.
  [[nodiscard]] bool is_strict() const { return pattern.starts_with("/berth/"); }

  // The request fields that a path sets, with their values, or nothing if it is another route's.
  using Bindings = std::vector<std::pair<std::string, std::string>>;
  [[nodiscard]] std::optional<Bindings> match(std::span<const std::string> path) const;
};

// The field that a segment such as {name} stands for, or empty.
[[nodiscard]] std::string_view field_in_segment(std::string_view segment);

// The decoded segments, so an encoded slash stays within one. Nothing if the path is malformed.
[[nodiscard]] std::optional<std::vector<std::string>> split_path(std::string_view path);

// Where two routes match a path, the one that spells it out comes first.
[[nodiscard]] std::vector<RestRoute> find_routes(
    std::span<const google::protobuf::MethodDescriptor* const> methods);

}  // namespace berth::server
