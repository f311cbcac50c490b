#include "net/text/encoding.h"

#include "support/catch.h"

namespace berth::net {

TEST_CASE("A form survives encoding, whatever its text") {
  const Form form{{"a&b", "c=d +%"}, {"empty", ""}, {"é", std::string("\0\xff", 2)}};
  CHECK(decode_form(encode_form(form)) == form);
  CHECK(decode_form("a=b+c&&flag") == Form{{"a", "b c"}, {"flag", ""}});
}

TEST_CASE("A percent sign needs two hexadecimal digits") {
  CHECK(percent_decode("%2F%2f") == "//");
  for (const char* text : {"%", "%4", "a%4", "%4g", "%-1", "%+1"}) CHECK(!percent_decode(text));
}

TEST_CASE("Gunzip stops at its limit") {
  // 1,000 times "a".
  const std::string packed = *from_base64("H4sIAAAAAAACA0tMHAWjYBQMdwAAA9o4mugDAAA=");
  CHECK(gunzip(packed, 1000).value() == std::string(1000, 'a'));
  CHECK(gunzip(packed, 999).error().code == ErrorCode::resource_exhausted);
  CHECK(gunzip(packed + "more", 1000).error().code == ErrorCode::invalid_argument);
  for (std::size_t length = 0; length < packed.size(); ++length) {
    CHECK(gunzip(packed.substr(0, length), 1000).error().code == ErrorCode::invalid_argument);
  }
}

}  // namespace berth::net
