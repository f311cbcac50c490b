#include "spec/jobs/simulated_script.h"

#include <algorithm>
#include <cctype>
#include <string_view>
#include <vector>

#include "spec/documents/names.h"
#include "spec/documents/scalars.h"

namespace berth::spec {
namespace {

constexpr Duration simulated_for_ever = std::chrono::hours(24 * 365 * 10);

// Shell punctuation separates words too, so that `sh -c 'sleep 2; exit 3'` is understood.
void add_words(std::string_view text, std::vector<std::string_view>& words) {
  constexpr std::string_view separators = " \t\n;&|()'\"";
  for (std::size_t start = 0;
       (start = text.find_first_not_of(separators, start)) != std::string_view::npos;) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    words.push_back(text.substr(start, end - start));
    start = end;
  }
}

Result<int> parse_exit_code(std::string_view text) {
  BERTH_ASSIGN(const Wide code, parse_integer(text, 0, 255));
  return static_cast<int>(code);
}

Script script_of_command(const std::vector<std::string_view>& words) {
  Script script;
  bool sleeps = false;
  int open_loops = 0;
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    if (words[i] == "sleep" || words[i].ends_with("/sleep")) {
      sleeps = true;
      const Result<Duration> length = parse_sleep(words[i + 1]);
      script.length = std::min(script.length + length.value_or(Duration(0)), simulated_for_ever);
      if (!length) script.doubt = "the length of a sleep is not a plain number";
      if (open_loops > 0) script.doubt = "it sleeps in a loop";
    } else if (words[i] == "exit") {
      script.exit_code = parse_exit_code(words[i + 1]).value_or(0);
      break;
    } else if (words[i] == "do") {
      ++open_loops;
    } else if (words[i] == "done" && open_loops > 0) {
      --open_loops;
    }
  }
  if (!sleeps) script.doubt = "it has no sleep";
  return script;
}

}  // namespace

Result<Duration> parse_sleep(std::string_view text) {
  if (text == "infinity" || text == "inf") return simulated_for_ever;
  const bool is_bare = !text.empty() && std::isdigit(static_cast<unsigned char>(text.back())) != 0;
  BERTH_ASSIGN(const Duration length, parse_duration(std::string(text) + (is_bare ? "s" : "")));
  return std::clamp(length, Duration(0), simulated_for_ever);
}

Result<Script> read_script(const core::PodSpec& pod,
                           const google::protobuf::Map<std::string, std::string>& annotations) {
  const auto& containers = pod.containers();
  if (containers.empty()) return invalid("the pod has no container");
  std::vector<std::string_view> words;
  for (const auto* list : {&containers[0].command(), &containers[0].args()}) {
    for (const std::string& text : *list) add_words(text, words);
  }
  const auto attached = annotations.find(std::string(annotation::file_prefix) + "script");
  if (attached != annotations.end()) add_words(attached->second, words);
  Script script = script_of_command(words);

  for (const auto& [name, text] : annotations) {
    if (name == annotation::simulated_duration) {
      const Result<Duration> length = parse_sleep(text);
      if (!length) return invalid("annotation {}: {}", name, length.error().message);
      script.length = *length;
      script.doubt.clear();
    } else if (name == annotation::simulated_exit_code) {
      const Result<int> code = parse_exit_code(text);
      if (!code) return invalid("annotation {}: {}", name, code.error().message);
      script.exit_code = *code;
    } else if (name == annotation::simulated_output) {
      script.output = text;
    }
  }
  return script;
}

}  // namespace berth::spec
