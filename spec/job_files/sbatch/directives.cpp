#include "spec/job_files/sbatch/directives.h"

#include <algorithm>
#include <array>
#include <cctype>

#include <absl/strings/str_split.h>

#include "model/text.h"
#include "spec/documents/scalars.h"

namespace berth::spec {
namespace {

constexpr std::string_view directive_mark = "#SBATCH";
constexpr std::size_t most_listed_hosts = 1000;

struct SlurmOption {
  std::string_view name;
  char letter = 0;
  bool takes_value = true;
};

// Those that Berth honours, and others that have a letter or whose names begin like theirs.
constexpr auto slurm_options = std::to_array<SlurmOption>({
    {"account", 'A'},
    {"array", 'a'},
    {"begin", 'b'},
    {"chdir", 'D'},
    {"clusters", 'M'},
    {"comment"},
    {"constraint", 'C'},
    {"container"},
    {"container-image"},
    {"container-mounts"},
    {"cpus-per-gpu"},
    {"cpus-per-task", 'c'},
    {"dependency", 'd'},
    {"distribution", 'm'},
    {"error", 'e'},
    {"exclude", 'x'},
    {"exclusive", 0, false},
    {"export"},
    {"gpus", 'G'},
    {"gpus-per-node"},
    {"gpus-per-task"},
    {"gres"},
    {"hold", 'H', false},
    {"input", 'i'},
    {"job-name", 'J'},
    {"licenses", 'L'},
    {"mem"},
    {"mem-per-cpu"},
    {"mem-per-gpu"},
    {"nice", 0, false},
    {"no-kill", 'k', false},
    {"no-requeue", 0, false},
    {"nodelist", 'w'},
    {"nodes", 'N'},
    {"ntasks", 'n'},
    {"ntasks-per-core"},
    {"ntasks-per-node"},
    {"output", 'o'},
    {"overcommit", 'O', false},
    {"oversubscribe", 's', false},
    {"partition", 'p'},
    {"qos", 'q'},
    {"requeue", 0, false},
    {"segment"},
    {"signal"},
    {"switches"},
    {"time", 't'},
    {"time-min"},
    {"tmp"},
    {"wait", 'W', false},
});

// A long name may be shortened while it stays unique. Null if it is none that is listed.
const SlurmOption* find_long_option(std::string_view name) {
  if (name == "tasks-per-node") name = "ntasks-per-node";
  if (name == "workdir") name = "chdir";
  const auto* exact = std::ranges::find(slurm_options, name, &SlurmOption::name);
  if (exact != slurm_options.end()) return exact;
  const auto begins_so = [&](const SlurmOption& each) { return each.name.starts_with(name); };
  return std::ranges::count_if(slurm_options, begins_so) == 1
             ? std::ranges::find_if(slurm_options, begins_so)
             : nullptr;
}

// As sbatch splits a line: quotes hold spaces, and # begins a comment.
Result<std::vector<std::string>> split_directive(std::string_view line) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char open_quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (open_quote == 0 && letter == '#') break;
    if (open_quote == 0 && (letter == ' ' || letter == '\t')) {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    if (letter == '\\' && at + 1 < line.size()) {
      words.back() += line[++at];
    } else if (letter == open_quote || (open_quote == 0 && (letter == '"' || letter == '\''))) {
      open_quote = open_quote == 0 ? letter : '\0';
    } else {
      words.back() += letter;
    }
  }
  if (open_quote != 0) return invalid("a quote is not closed; close it");
  return words;
}

// Takes one option, with its value, off the front.
Result<Directive> take_directive(std::span<const std::string>& words, const std::string& position) {
  const std::string& word = words.front();
  words = words.subspan(1);
  if (word.size() < 2 || !word.starts_with('-')) {
    return invalid("{}: {} is no option{}", position, quote(word),
                   word == "hetjob" ? " that Berth can honour; use a JobSet for unlike parts"
                                    : "; write it as --NAME=VALUE, with quotes around spaces");
  }
  const bool is_long = word.starts_with("--");
  const std::size_t end = is_long ? std::min(word.find('='), word.size()) : 2;
  const SlurmOption* option = nullptr;
  if (is_long) {
    option = find_long_option(word.substr(2, end - 2));
  } else if (const auto* found = std::ranges::find(slurm_options, word[1], &SlurmOption::letter);
             found != slurm_options.end()) {
    option = found;
  }
  Directive directive{option != nullptr ? std::string(option->name)
                                        : word.substr(is_long ? 2 : 1, is_long ? end - 2 : 1),
                      word.substr(std::min(is_long ? end + 1 : end, word.size())), position};
  if (end < word.size() || (option != nullptr && !option->takes_value)) return directive;
  if (!words.empty() && !words.front().starts_with('-')) {
    directive.value = words.front();
    words = words.subspan(1);
  } else if (option != nullptr) {
    return directive.error("lacks its value; give one");
  }
  return directive;
}

Status add_host_range(std::string_view prefix, std::string_view range, std::string_view suffix,
                      std::vector<std::string>& hosts) {
  const std::string_view start = range.substr(0, range.find('-'));
  const auto first = to_number<std::uint32_t>(start);
  const auto last = to_number<std::uint32_t>(range.substr(range.find('-') + 1));
  if (!first || !last || *last < *first || *last - *first + hosts.size() >= most_listed_hosts) {
    return invalid("{} is no range of at most 1,000 nodes; write it as node[01-04]", quote(range));
  }
  for (std::uint64_t number = *first; number <= *last; ++number) {
    hosts.push_back(fmt::format("{}{:0{}}{}", prefix, number, start.size(), suffix));
  }
  return {};
}

}  // namespace

std::string Directive::describe(std::string_view problem) const {
  return fmt::format("{}: {}{}: {}", position, name.size() == 1 ? "-" : "--",
                     printable(clean_text(name, 60)), problem);
}

Result<std::vector<Directive>> read_directives(std::string_view text, const std::string& source,
                                               std::vector<std::string>& warnings) {
  std::vector<Directive> directives;
  bool has_seen_command = false;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const std::string_view content = trimmed(line);
    has_seen_command |= !content.empty() && !content.starts_with('#');
    if (!content.starts_with(directive_mark)) continue;
    const std::string position = fmt::format("{}:{}", source, number);
    if (has_seen_command || !line.starts_with(directive_mark)) {
      warnings.push_back(fmt::format("{}: is not read, as in Slurm, since it {}", position,
                                     has_seen_command ? "follows a command" : "is indented"));
      continue;
    }
    const auto words = split_directive(line.substr(directive_mark.size()));
    if (!words) return invalid("{}: {}", position, words.error().message);
    for (std::span<const std::string> rest = *words; !rest.empty();) {
      BERTH_ASSIGN(directives.emplace_back(), take_directive(rest, position));
    }
  }
  return directives;
}

Result<Duration> parse_slurm_time(std::string_view text) {
  if (lower_case(text) == "infinite" || lower_case(text) == "unlimited" || text == "-1") {
    return Duration(0);
  }
  const std::size_t dash = text.find('-');
  const bool has_days = dash != std::string_view::npos;
  const std::vector<std::string> parts = absl::StrSplit(std::string(text.substr(dash + 1)), ':');
  const auto days = has_days ? to_number<std::uint16_t>(text.substr(0, dash)) : std::uint16_t{0};
  bool is_valid = days && parts.size() <= 3;
  std::int64_t seconds = std::int64_t{days.value_or(0)} * 86'400;
  std::int64_t unit = has_days || parts.size() == 3 ? 3600 : 60;
  for (const std::string& part : parts) {
    const auto count = to_number<std::uint32_t>(part);
    is_valid = is_valid && count;
    seconds += count.value_or(0) * std::exchange(unit, unit / 60);
  }
  if (is_valid && seconds <= INT32_MAX) return std::chrono::seconds(seconds);
  return invalid("{} is no time; give minutes, HOURS:MINUTES:SECONDS or DAYS-HOURS", quote(text));
}

Result<Amount> parse_slurm_size(std::string_view text) {
  const std::size_t end = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = to_number<std::uint32_t>(text.substr(0, end));
  const std::string unit = end == text.size() ? "m" : lower_case(text.substr(end));
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  const std::string rest = unit.substr(1);
  if (count && power != std::string_view::npos && (rest.empty() || rest == "b" || rest == "ib")) {
    const Wide bytes = Wide{*count} << (10 * (power + 1));
    if (bytes <= INT64_MAX) return static_cast<Amount>(bytes);
  }
  return invalid("{} is no size; give a whole number with K, M, G or T, as in 16G", quote(text));
}

Result<std::vector<std::string>> parse_host_list(std::string_view text) {
  std::vector<std::string> hosts;
  while (!text.empty()) {
    const std::size_t open = text.find_first_of("[,");
    const bool has_ranges = open != std::string_view::npos && text[open] == '[';
    const std::size_t close = has_ranges ? text.find(']', open) : 0;
    if (close == std::string_view::npos) return invalid("a bracket is not closed; close it");
    const std::size_t end = std::min(text.find(',', close), text.size());
    if (has_ranges) {
      for (const std::string& range : split_list(text.substr(open + 1, close - open - 1))) {
        BERTH_TRY(add_host_range(text.substr(0, open), range,
                                 text.substr(close + 1, end - close - 1), hosts));
      }
    } else if (end > 0) {
      hosts.emplace_back(text.substr(0, end));
    }
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  if (hosts.empty()) return invalid("names no node; name one");
  return hosts;
}

}  // namespace berth::spec
