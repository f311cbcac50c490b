#pragma once

#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

// Reading JSON that a stranger wrote, where a member may be missing or of any type.

namespace berth::net {

// Null if `object` is no object or lacks the key.
inline const nlohmann::json& member(const nlohmann::json& object, const std::string& key) {
  static const nlohmann::json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

inline std::string text_member(const nlohmann::json& object, const std::string& key) {
  const nlohmann::json& value = member(object, key);
  return value.is_string() ? value.get<std::string>() : "";
}

// A lone text counts as a list of one.
inline std::vector<std::string> texts_member(const nlohmann::json& object, const std::string& key) {
  std::vector<std::string> texts;
  const nlohmann::json& value = member(object, key);
  if (value.is_object()) return texts;
  for (const nlohmann::json& item : value) {
    if (item.is_string()) texts.push_back(item.get<std::string>());
  }
  return texts;
}

inline std::optional<double> number_member(const nlohmann::json& object, const std::string& key) {
  const nlohmann::json& value = member(object, key);
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

// Malformed text gives a value without members.
inline nlohmann::json parse_leniently(const std::string& text) {
  return nlohmann::json::parse(text, nullptr, false);
}

}  // namespace berth::net
