#include "net/transport/endpoint.h"

#include "support/catch.h"

namespace berth::net {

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
