#include "server/rest/browser_guard.h"

#include "support/catch.h"

namespace berth::server {
namespace {

TEST_CASE("A public server answers to addresses, and to any name only behind credentials") {
  const auto serves = [](const BrowserGuard& guard, const char* host, const char* origin = "") {
    return guard.check({.headers = {{"host", host}, {"origin", origin}}}).has_value();
  };
  CHECK(!serves({}, "192.0.2.1:8080"));
  CHECK(serves({.any_numeric_host = true}, "192.0.2.1:8080"));
  CHECK(!serves({.any_numeric_host = true}, "berth.example"));
  CHECK(serves({.any_host = true}, "berth.example", "https://berth.example"));
  CHECK(!serves({.any_host = true}, "berth.example", "https://evil.example"));
}

}  // namespace
}  // namespace berth::server
