#include "executor/process/output.h"

#include <cstdlib>

#include "executor/process/job_command.h"
#include "rig.h"

namespace berth::executor::testing {
namespace {

struct OutputFolder {
  OutputFolder() { REQUIRE(::mkdtemp(path.data()) != nullptr); }
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  std::string path = std::filesystem::temp_directory_path() / "berth-output-XXXXXX";
};

std::string without_times(std::string_view lines) {
  std::string text;
  while (!lines.empty()) {
    const std::size_t length = std::min(lines.find('\n'), lines.size() - 1) + 1;
    text += lines.substr(0, length).substr(lines.find(' ') + 1);
    lines.remove_prefix(length);
  }
  return text;
}

// A gap shows as "...".
std::string read_so_far(OutputReader& reader, bool is_complete) {
  std::string text;
  while (const auto part = reader.next(is_complete)) {
    text += (part->truncated() ? "..." : "") + without_times(part->lines());
  }
  return text;
}

}  // namespace

TEST_CASE("A reader follows the output across files, and is told what was removed") {
  const OutputFolder folder;
  OutputWriter writer(folder.path, {.file_bytes = 1, .files = 2});
  OutputReader follower(folder.path, {});
  CHECK(read_so_far(follower, false).empty());
  writer.write("one\ntw", Time(1s));
  CHECK(read_so_far(follower, false) == "one\n");
  writer.write("o\nthree\n", Time(2s));
  writer.write("four\nfi", Time(3s));
  CHECK(read_so_far(follower, false) == "two\nthree\nfour\n");
  CHECK(without_times(writer.finish(Time(4s)).lines()) == "one\ntwo\nthree\nfour\nfi");
  CHECK(read_so_far(follower, true) == "fi");

  const auto read_late = [&](auto set, std::uint64_t value) {
    v1::LogOrder order;
    (order.*set)(value);
    OutputReader reader(folder.path, order);
    return read_so_far(reader, true);
  };
  CHECK(read_late(&v1::LogOrder::set_tail_lines, 0) == "...four\nfi");
  CHECK(read_late(&v1::LogOrder::set_tail_lines, 2) == "four\nfi");
  CHECK(read_late(&v1::LogOrder::set_since_unix_millis, 4000) == "fi");
  CHECK(read_late(&v1::LogOrder::set_limit_bytes, 40) == "...four\n");
}

TEST_CASE("Output without newlines is broken into lines that fit a message") {
  const OutputFolder folder;
  OutputWriter writer(folder.path);
  const std::string line(max_log_line_bytes, 'x');
  writer.write(line + line + "end", Time(1s));
  const v1::LogText tail = writer.finish(Time(1s));
  CHECK(without_times(tail.lines()) == "end");
  CHECK(tail.truncated());
  CHECK(tail.skipped_lines() == 2);
  OutputReader reader(folder.path, {});
  CHECK((read_so_far(reader, true) == line + "\n" + line + "\nend"));
}

TEST_CASE("Variables expand as in Kubernetes") {
  const auto [text, expected] = GENERATE(table<std::string, std::string>({
      {"$(A)-$(A)", "$(B)-$(B)"},
      {"$$(A) $$$(A)", "$(A) $$(B)"},
      {"$(date) $A ${A}", "$(date) $A ${A}"},
      {"$(A $ $$ $", "$(A $ $ $"},
  }));
  CHECK(expand_variables(text, {{"A", "$(B)"}, {"B", "b"}}) == expected);
}

}  // namespace berth::executor::testing
