#include "spec/configuration/config.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/framework/output.h"
#include "os/files.h"
#include "spec/documents/section.h"

namespace berth::cli {
namespace {

struct ConfigCheckFlags {
  std::string path;
  bool json = false;
};

using KeyReports = std::vector<spec::KeyReport>;

std::string key_use_name(spec::KeyUse use) {
  switch (use) {
    case spec::KeyUse::used:
      return "used";
    case spec::KeyUse::without_effect:
      return "without effect";
    case spec::KeyUse::refused:
      return "refused";
    case spec::KeyUse::unknown:
      break;
  }
  return "unknown";
}

std::uint64_t count_keys(const KeyReports& keys, spec::KeyUse use) {
  return static_cast<std::uint64_t>(std::ranges::count(keys, use, &spec::KeyReport::use));
}

void print_keys_json(const KeyReports& keys, bool valid) {
  Json list = Json::array();
  for (const spec::KeyReport& key : keys) {
    std::string status = key_use_name(key.use);
    std::ranges::replace(status, ' ', '_');
    list.push_back({{"key", key.path},
                    {"line", key.line},
                    {"status", status},
                    {"note", key.note.empty() ? Json() : Json(key.note)}});
  }
  print_json({{"valid", valid}, {"keys", std::move(list)}});
}

void print_keys(const KeyReports& keys) {
  Table table({"LINE", "STATUS", "KEY", "NOTE"});
  for (const spec::KeyReport& key : keys) {
    table.add({std::to_string(key.line), key_use_name(key.use), key.path, key.note});
  }
  if (!keys.empty()) print_line(table.text());
  print_line(fmt::format(
      "{} used, {} without effect here, {} refused, {} unknown",
      count_keys(keys, spec::KeyUse::used), count_keys(keys, spec::KeyUse::without_effect),
      count_keys(keys, spec::KeyUse::refused), count_keys(keys, spec::KeyUse::unknown)));
}

Status check_config(const ConfigCheckFlags& flags) {
  BERTH_ASSIGN(const spec::Section root, spec::Section::open(flags.path));
  static_cast<void>(spec::read_config(root));
  const bool valid = root.finish().has_value();
  flags.json ? print_keys_json(root.report(), valid) : print_keys(root.report());
  if (valid) return {};
  return invalid("a server would not start with {}; correct the refused and unknown keys",
                 os::display_name(flags.path));
}

}  // namespace

void add_config_command(Command& root) {
  const std::string example = "berth config check config.yaml";
  Command& group = root.add("config", "Check a server's configuration file", {example});
  Command& command = group.add("check", "Say what Berth makes of each key of a configuration",
                               {example, "berth config check armada-scheduler.yaml -o json"});
  command.details =
      "Takes a configuration of Berth or of Armada, and lists each key as used, without effect "
      "here, refused or unknown. Exits with 1 if a server would not start with it.";
  auto& flags = command.keep<ConfigCheckFlags>();
  command.argument("FILE", flags.path, "YAML or JSON; - is standard input").required();
  add_output_option(command, flags.json);
  command.action([&flags] { return check_config(flags); });
}

}  // namespace berth::cli
