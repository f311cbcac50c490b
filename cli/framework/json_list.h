#pragma once

#include <nlohmann/json.hpp>

#include "cli/framework/output.h"

namespace berth::cli {

template <typename Range, typename Convert>
[[nodiscard]] Json json_list(const Range& items, Convert convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

template <typename Range>
[[nodiscard]] Json json_list(const Range& items) {
  return json_list(items, std::identity());
}

template <typename Range, typename Convert>
void print_json_list(const Range& items, Convert convert) {
  print_json(json_list(items, convert));
}

}  // namespace berth::cli
