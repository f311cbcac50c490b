#include "cli/framework/output.h"

#include <algorithm>

#include "support/catch.h"

namespace berth::cli {
namespace {

TEST_CASE("A table aligns by characters, and keeps each row on one line") {
  Table table({"NAME", "NOTE"});
  table.add({"größe", ""});
  CHECK(table.text() == "NAME   NOTE\ngröße  -\n");

  table.add({"\x1b[2J", "a\nb"});
  const std::string text = table.text();
  CHECK(text.find('\x1b') == std::string::npos);
  CHECK(std::ranges::count(text, '\n') == 3);
}

}  // namespace
}  // namespace berth::cli
