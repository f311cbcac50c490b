#include "cli/client/format.h"

#include "support/catch.h"

namespace berth::cli {
namespace {

TEST_CASE("A suggested command quotes what a shell would act on") {
  CHECK(shell_word("team-a/1") == "team-a/1");
  CHECK(shell_word("") == "''");
  CHECK(shell_word("it's $(x)") == R"('it'\''s $(x)')");
}

}  // namespace
}  // namespace berth::cli
