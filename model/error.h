#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <tl/expected.hpp>

namespace berth {

// The numbers are gRPC's, so a code crosses the wire unchanged.
enum class ErrorCode : std::uint8_t {
  cancelled = 1,
  unknown = 2,
  invalid_argument = 3,
  deadline_exceeded = 4,
  not_found = 5,
  already_exists = 6,
  permission_denied = 7,
  resource_exhausted = 8,
  failed_precondition = 9,
  aborted = 10,
  out_of_range = 11,
  unimplemented = 12,
  internal = 13,
  unavailable = 14,
  data_loss = 15,
  unauthenticated = 16,
};

// The code is for programs. The message names the cause and the remedy for the person who must act.
struct Error {
  ErrorCode code = ErrorCode::unknown;
  std::string message;
};

template <typename T>
using Result = tl::expected<T, Error>;
using Status = Result<void>;

template <typename... Args>
[[nodiscard]] tl::unexpected<Error> fail(ErrorCode code, fmt::format_string<Args...> format,
                                         Args&&... args) {
  return tl::unexpected<Error>(Error{code, fmt::format(format, std::forward<Args>(args)...)});
}

[[nodiscard]] inline tl::unexpected<Error> fail(Error error) {
  return tl::unexpected<Error>(std::move(error));
}

template <typename... Args>
[[nodiscard]] tl::unexpected<Error> invalid(fmt::format_string<Args...> format, Args&&... args) {
  return fail(ErrorCode::invalid_argument, format, std::forward<Args>(args)...);
}

[[noreturn]] void broken_invariant(std::string_view condition, std::string_view file, int line);

}  // namespace berth

// Stops the program on a bug. It stays on in release builds: a restart reloads from Postgres,
// which is safer than scheduling on wrong state.
#define BERTH_CHECK(condition) \
  ((condition) ? void() : ::berth::broken_invariant(#condition, __FILE__, __LINE__))

// Returns the error of a Result from the enclosing function.
#define BERTH_TRY(...)                                    \
  if (auto berth_outcome = (__VA_ARGS__); !berth_outcome) \
  return ::berth::fail(std::move(berth_outcome.error()))

// BERTH_ASSIGN(auto x, f()) takes the value of a Result, or returns its error.
#define BERTH_ASSIGN(target, ...) \
  BERTH_ASSIGN_VIA(BERTH_JOIN(berth_result_, __LINE__), target, __VA_ARGS__)
// NOLINTBEGIN(bugprone-macro-parentheses)
#define BERTH_ASSIGN_VIA(result, target, ...)                   \
  auto result = (__VA_ARGS__);                                  \
  if (!result) return ::berth::fail(std::move(result.error())); \
  target = std::move(*result)
// NOLINTEND(bugprone-macro-parentheses)
#define BERTH_JOIN(a, b) BERTH_JOIN_TOKENS(a, b)
#define BERTH_JOIN_TOKENS(a, b) a##b
