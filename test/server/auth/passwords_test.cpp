#include "server/auth/passwords.h"

#include "net/text/encoding.h"
#include "support/catch.h"

// What end-to-end tests cannot vary: the time, and addresses other than loopback.

namespace berth::server {
namespace {

class PasswordDesk {
 public:
  // Nothing if the caller is let in.
  std::optional<ErrorCode> refusal(const std::string& pair, const std::string& address,
                                   int second = 0) {
    const Time now = Time{} + std::chrono::seconds(1000 + second);
    const auto identity = passwords_.check(net::to_base64(pair), {address, now});
    return identity ? std::nullopt : std::optional(identity.error().code);
  }

 private:
  Passwords passwords_{{{"ada", {.password = "right"}}, {"bob", {.password = "right"}}}};
};

}  // namespace

TEST_CASE("After ten wrong passwords, an address gets one try for that user every six seconds") {
  PasswordDesk desk;
  CHECK(!desk.refusal("ada:right", "a"));
  for (int i = 0; i < 10; ++i) CHECK(desk.refusal("ada:wrong", "a") == ErrorCode::unauthenticated);

  CHECK(desk.refusal("ada:right", "a", 5) == ErrorCode::resource_exhausted);
  CHECK(!desk.refusal("ada:right", "b", 5));
  CHECK(!desk.refusal("bob:right", "a", 5));
  CHECK(desk.refusal("ada:wrong", "a", 6) == ErrorCode::unauthenticated);
  CHECK(desk.refusal("ada:wrong", "a", 6) == ErrorCode::resource_exhausted);
  CHECK(!desk.refusal("ada:right", "a", 12));
}

TEST_CASE("An address that tries many names is throttled, but not its known users") {
  PasswordDesk desk;
  CHECK(!desk.refusal("ada:right", "proxy"));
  for (int i = 0; i < 50; ++i) {
    CHECK(desk.refusal(fmt::format("user{}:guess", i), "proxy") == ErrorCode::unauthenticated);
  }
  CHECK(desk.refusal("bob:right", "proxy") == ErrorCode::resource_exhausted);
  CHECK(!desk.refusal("ada:right", "proxy"));
  CHECK(!desk.refusal("bob:right", "proxy", 1));
}

}  // namespace berth::server
