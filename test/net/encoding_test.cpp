#include "net/encoding.h"

#include "net/endpoint.h"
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

TEST_CASE("Only numeric loopback addresses count as loopback") {
  for (const char* host : {"127.0.0.1", "127.9.8.7", "::1", "::ffff:127.0.0.1"}) {
    CHECK(is_loopback_address(host));
  }
  for (const char* host : {"0.0.0.0", "::", "128.0.0.1", "localhost", "127.0.0.1.example", ""}) {
    CHECK(!is_loopback_address(host));
  }
}

TEST_CASE("An endpoint is read as it is written") {
  for (const char* text : {"10.0.0.1:80", "[::1]:65535"}) {
    CHECK(to_text(parse_endpoint(text).value()) == text);
  }
  for (const char* text : {"10.0.0.1", "10.0.0.1:", "10.0.0.1:65536", "name:80", ""}) {
    CHECK(!parse_endpoint(text));
  }
}

}  // namespace berth::net
