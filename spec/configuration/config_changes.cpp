#include "spec/configuration/config_changes.h"

#include <algorithm>
#include <set>

#include "os/files.h"
#include "spec/documents/section.h"

namespace berth::spec {
namespace {

using KeyList = std::initializer_list<std::string_view>;

bool is_at_or_below(std::string_view path, std::string_view key) {
  return equal_ignoring_case(path.substr(0, key.size()), key) &&
         (path.size() == key.size() || path[key.size()] == '.' || path[key.size()] == '[');
}

bool is_under_any(std::string_view path, KeyList keys) {
  return std::ranges::any_of(keys, [&](std::string_view key) { return is_at_or_below(path, key); });
}

bool is_for_engine(std::string_view path) {
  return is_under_any(path,
                      {"scheduling", "executorTimeout", "submission.defaultPriorityClassName"});
}

bool can_reload(std::string_view path) {
  if (is_at_or_below(path, "auth.auditLog")) return false;
  return is_for_engine(path) ||
         is_under_any(path, {"submission", "retention", "queryApi", "metrics", "auth"});
}

std::string content_named_by(Value value) {
  std::error_code unreadable;
  const bool names_file = is_under_any(value.key(), {"passwordFile", "certificateAuthorityFile"});
  // A pipe can be read only once.
  if (!names_file || !std::filesystem::is_regular_file(value.text(), unreadable)) return "";
  return '\0' + os::read_file(value.text()).value_or("");
}

void list_settings(Value value, const std::string& path, Settings& settings) {
  if (value.is_scalar()) {
    settings[path] = std::string(value.text()) + content_named_by(value);
  } else if (value.is_list() && value.empty()) {
    // It replaces its default, whereas a map adds to it.
    settings[path] = "[]";
  }
  std::size_t index = 0;
  for (const Value inner : value) {
    const std::string step =
        value.is_list() ? fmt::format("[{}]", index++) : path_step(inner.key());
    if (path.empty() && holds_anchors(inner.key())) continue;
    list_settings(inner, path.empty() && step.starts_with('.') ? step.substr(1) : path + step,
                  settings);
  }
  // A name alone can be a setting, as that of a priority class.
  if (value.is_map() && value.empty() && is_for_engine(path)) settings[path] = "{}";
}

std::set<std::string> differing_keys(const Settings& a, const Settings& b) {
  std::vector<std::pair<std::string, std::string>> entries;
  std::set_symmetric_difference(a.begin(), a.end(), b.begin(), b.end(),
                                std::back_inserter(entries));
  std::set<std::string> keys;
  for (auto& [key, value] : entries) keys.insert(std::move(key));
  return keys;
}

// The ports, the web page and its guard were set up for the ways to sign in. So no reload, not even
// of half a file, can open a server to everybody.
bool changes_ways_to_sign_in(const AuthConfig& before, const AuthConfig& after,
                             const std::set<std::string>& keys) {
  const auto is_of_provider = [](const std::string& key) {
    return is_at_or_below(key, "auth.openIdAuth");
  };
  return before.anonymous != after.anonymous ||
         before.basic_users.empty() != after.basic_users.empty() ||
         before.kubernetes.enabled() != after.kubernetes.enabled() ||
         std::ranges::any_of(keys, is_of_provider);
}

}  // namespace

Result<ConfigVersion> parse_config_version(std::string text, const std::filesystem::path& path) {
  BERTH_ASSIGN(const Section root, Section::parse(std::move(text), os::display_name(path)));
  ConfigVersion version;
  // First, so that a password file which changes meanwhile is seen as changed next time.
  list_settings(root.value(), "", version.settings);
  version.config = read_config(root);
  BERTH_TRY(root.finish());
  for (const KeyReport& key : root.report()) {
    if (key.use != KeyUse::without_effect) continue;
    std::erase_if(version.settings,
                  [&](const auto& setting) { return is_at_or_below(setting.first, key.path); });
  }
  return version;
}

ConfigChange plan_change(const ConfigVersion& in_effect, ConfigVersion wanted) {
  const std::set<std::string> keys = differing_keys(in_effect.settings, wanted.settings);
  // Rights that were written for other ways to sign in could mean more with these.
  const bool holds_auth = changes_ways_to_sign_in(in_effect.config.auth, wanted.config.auth, keys);

  ConfigChange change{.outcome = std::move(wanted)};
  for (const std::string& key : keys) {
    const bool is_auth = is_at_or_below(key, "auth");
    if (can_reload(key) && !(is_auth && holds_auth)) {
      change.applied_keys.push_back(key);
      change.changes_scheduling |= is_for_engine(key);
      change.changes_auth |= is_auth;
      continue;
    }
    change.keys_needing_restart.push_back(key);
    change.outcome.settings.erase(key);
    if (const auto old = in_effect.settings.find(key); old != in_effect.settings.end()) {
      change.outcome.settings.insert(*old);
    }
  }
  // What else needs a restart is read only at the start.
  change.outcome.config.leader_lease = in_effect.config.leader_lease;
  if (holds_auth) change.outcome.config.auth = in_effect.config.auth;
  return change;
}

}  // namespace berth::spec
