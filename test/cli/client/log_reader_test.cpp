#include "cli/client/log_reader.h"

#include "support/catch.h"

namespace berth::cli {
namespace {

struct SeenOutput {
  std::string text;
  LogLines lines{[this](std::string_view, std::string_view line) { text += line; }};
};

std::string stamped(int second, std::string_view line) {
  return fmt::format("2030-01-01T00:00:{:02}Z {}\n", second, line);
}

TEST_CASE("Output that is read again after a break repeats no line and loses none") {
  const std::vector<std::string> all{stamped(1, "a"), stamped(2, "b"), stamped(2, "b"),
                                     stamped(2, "c"), stamped(3, "d")};
  const std::string whole = fmt::format("{}", fmt::join(all, ""));
  for (std::size_t cut = 0; cut <= whole.size(); ++cut) {
    CAPTURE(cut);
    SeenOutput seen;
    seen.lines.take(whole.substr(0, cut));
    seen.lines.rewind();
    seen.lines.take(whole);
    seen.lines.finish();
    CHECK(seen.text == "a\nb\nb\nc\nd\n");
  }
}

TEST_CASE("A line that is given ahead of its end is given once, even across a break") {
  const std::string bar = stamped(2, "1%\r2%\r3%");
  SeenOutput seen;
  seen.lines.take(stamped(1, "a"));
  seen.lines.take_unfinished(bar.substr(0, 23), 0);
  CHECK(seen.text == "a\n1%");
  seen.lines.rewind();
  seen.lines.take_unfinished(stamped(1, "a").substr(0, 22), 0);
  seen.lines.take(stamped(1, "a"));
  seen.lines.take_unfinished(bar.substr(0, 22), 0);
  seen.lines.take_unfinished(bar.substr(22, 4), 22);
  CHECK(seen.text == "a\n1%\r2%");
  seen.lines.take(bar);
  CHECK(seen.text == "a\n1%\r2%\r3%\n");
}

TEST_CASE("The second reading of output may start later than the first") {
  SeenOutput seen;
  seen.lines.take(stamped(1, "a") + stamped(2, "b"));
  seen.lines.rewind();
  seen.lines.take(stamped(2, "b") + stamped(3, "c"));
  CHECK(seen.text == "a\nb\nc\n");
}

}  // namespace
}  // namespace berth::cli
