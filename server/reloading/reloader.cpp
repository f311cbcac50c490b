#include "server/reloading/reloader.h"

#include <algorithm>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "model/text.h"
#include "os/files.h"
#include "os/log.h"

namespace berth::server {
namespace {

// An editor may take several writes, or remove the file for an instant.
constexpr Duration config_settling_time{700};
constexpr std::size_t most_config_bytes = 16 << 20;

std::string list_some_keys(const std::vector<std::string>& keys) {
  const std::size_t shown = std::min<std::size_t>(keys.size(), 30);
  return fmt::format("{}{}", fmt::join(std::span(keys).first(shown), ", "),
                     shown < keys.size() ? fmt::format(" and {} more", keys.size() - shown) : "");
}

bool holds_only_comments(std::string_view text) {
  return std::ranges::all_of(split_list(text, '\n'), [](const std::string& line) {
    const std::size_t first = line.find_first_not_of(" \t\r", line.starts_with("---") ? 3 : 0);
    return first == std::string::npos || line[first] == '#';
  });
}

}  // namespace

Reloader::Reloader(ConfigSource source, const spec::Config& config,
                   os::Replaceable<const spec::Config>& live, CommitLoop& loop, Gate& gate)
    : path_(std::move(source.path)),
      complete_(std::move(source.complete)),
      live_(live),
      loop_(loop),
      gate_(gate),
      in_effect_{config, std::move(source.settings)},
      judged_text_(std::move(source.text)),
      seen_text_(judged_text_),
      standing_{.succeeded_at = os::now()} {}

void Reloader::look(bool is_asked) {
  if (path_.empty()) {
    if (is_asked) log::warning("there is no configuration file to reload; give one with --config");
    return;
  }
  is_asked_ |= is_asked;
  if (is_under_way_) return;
  const Result<std::string> text = read_text();
  // A failure to read counts as a version too, so that it is told once.
  const std::string seen = text ? *text : '\0' + text.error().message;
  const bool has_changed = has_settled_on_change(seen);
  if (!std::exchange(is_asked_, false) && !has_changed) return;
  judged_text_ = seen;
  if (const Status begun = text ? reload(*text) : Status(fail(text.error())); !begun) {
    refuse(begun.error());
  }
}

// By its content and not by events, which miss a ConfigMap's swap of links and a network's disks.
Result<std::string> Reloader::read_text() const {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path_, missing)) {
    return fail(ErrorCode::not_found, "{} is no longer a file; put it back",
                os::display_name(path_));
  }
  return os::read_file(path_, most_config_bytes);
}

bool Reloader::has_settled_on_change(const std::string& text) {
  const auto now = std::chrono::steady_clock::now();
  if (text != seen_text_) {
    seen_text_ = text;
    seen_since_ = now;
  }
  return text != judged_text_ && now - seen_since_ >= config_settling_time;
}

Status Reloader::reload(std::string text) {
  // That is what `command > FILE` leaves while it runs, or if it fails.
  if (!in_effect_.settings.empty() && holds_only_comments(text)) {
    return invalid("{} is empty or holds only comments; write {{}} to ask for the defaults",
                   os::display_name(path_));
  }
  BERTH_ASSIGN(spec::ConfigVersion wanted, spec::parse_config_version(std::move(text), path_));
  complete_(wanted.config);
  for (const std::string& warning : wanted.config.warnings) {
    log::warning("a setting has no effect", {{"setting", warning}});
  }
  const auto change =
      std::make_shared<const spec::ConfigChange>(spec::plan_change(in_effect_, std::move(wanted)));
  if (change->applied_keys.empty()) {
    conclude(*change);
    return {};
  }

  const auto config = std::make_shared<const spec::Config>(change->outcome.config);
  std::function<void()> change_rights = [] {};
  if (change->changes_auth) {
    BERTH_ASSIGN(change_rights, gate_.prepare(config->auth));
  }
  in_effect_ = change->outcome;
  is_under_way_ = true;
  loop_.reconfigure({config, change->changes_scheduling, [this, config, change, change_rights] {
                       live_.replace(config);
                       change_rights();
                       conclude(*change);
                       is_under_way_ = false;
                     }});
  return {};
}

// Only keys are told, since values may be secrets.
void Reloader::conclude(const spec::ConfigChange& change) {
  const auto& [outcome, applied, waiting, changes_scheduling, changes_auth] = change;
  {
    const std::lock_guard lock(mutex_);
    standing_ = {true, os::now(), waiting.size(), standing_.changes + (applied.empty() ? 0 : 1)};
  }
  if (!applied.empty()) {
    log::info("reloaded the configuration", {{"keys", list_some_keys(applied)}});
  }
  if (!waiting.empty()) {
    log::warning("changed settings need a restart", {{"keys", list_some_keys(waiting)}});
  }
  if (applied.empty() && waiting.empty()) return log::info("the configuration has not changed");
  const nlohmann::json details{{"applied", applied}, {"needRestart", waiting}};
  gate_.audit_own_act("ReloadConfiguration", details.dump(), {});
}

void Reloader::refuse(const Error& error) {
  {
    const std::lock_guard lock(mutex_);
    standing_.has_succeeded = false;
  }
  log::error("refused the new configuration; the old one stays", {{"cause", error.message}});
  gate_.audit_own_act("ReloadConfiguration", "{}", fail(error));
}

void Reloader::report(Samples& samples) const {
  const std::lock_guard lock(mutex_);
  samples.gauge("berth_config_last_reload_successful",
                "Zero if the configuration file was refused when it was last read.", {},
                standing_.has_succeeded ? 1 : 0);
  samples.gauge("berth_config_last_reload_success_timestamp_seconds",
                "When the configuration file was last accepted.", {},
                std::chrono::duration<double>(standing_.succeeded_at.time_since_epoch()).count());
  samples.gauge("berth_config_keys_needing_restart",
                "Changed settings that take effect only at the next start.", {},
                static_cast<double>(standing_.keys_needing_restart));
  samples.counter("berth_config_changes_total", "Reloads that changed a setting.", {},
                  static_cast<double>(standing_.changes));
}

}  // namespace berth::server
