#include "model/text.h"

#include "support/catch.h"

namespace berth {

TEST_CASE("Outside text is cut between characters") {
  CHECK(clean_text("ééééé", 10) == "ééééé");
  CHECK(clean_text("ééééé", 8) == "éé...");
  CHECK(clean_text("abcdef", 2) == "..");
}

TEST_CASE("Bytes that Postgres would refuse are replaced") {
  CHECK(clean_text(std::string("a\0b", 3)) == "a\uFFFDb");
  CHECK(clean_text("cut \xC3") == "cut \uFFFD");
  for (const char* bad : {"\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE0\x80\x80"}) {
    CHECK_FALSE(is_clean(bad));
    CHECK(is_clean(clean_text(bad)));
  }
  CHECK(is_clean("naïve 🚢"));
}

TEST_CASE("Printable text cannot steer a terminal") {
  CHECK(printable("a\x1b[2J\nb\xC2\x9B") == "a\\x1b[2J\\nb\\u009b");
  CHECK(printable("a\u2028\u202Eb\u202C\u2066…\u2069") == "a\\u2028\\u202eb\\u202c\\u2066…\\u2069");
}

TEST_CASE("A near miss finds its key, and a far one finds none") {
  const std::vector<std::string> keys{"containers", "image", "name"};
  CHECK(nearest("contianers", keys) == "containers");
  CHECK(nearest("nmae", keys) == "name");
  CHECK_FALSE(nearest("volumes", keys));
}

TEST_CASE("Lists are split and trimmed") {
  CHECK(split_list(" a, b ,,c,") == std::vector<std::string>{"a", "b", "c"});
}

}  // namespace berth
