#include "spec/wire/log_tail.h"

#include <algorithm>
#include <random>

#include <fmt/format.h>

#include "support/catch.h"

namespace berth::spec {
namespace {

std::string noisy_output(std::size_t lines) {
  std::mt19937_64 random(lines);
  std::string text;
  for (std::size_t line = 0; line < lines; ++line) {
    text += fmt::format("2030-01-01T00:00:00Z step {} has the loss {}\n", line, random());
  }
  return text;
}

TEST_CASE("Both tails are ends of the output, within their bounds, and say what they lack") {
  const std::size_t lines = GENERATE(0, 10, 3000, 100'000);
  const std::size_t packed_bytes = GENERATE(as<std::size_t>(), 0, 50'000, packed_tail_bytes);
  const std::string output = noisy_output(lines);
  v1::LogText tail;
  tail.set_lines(output);
  const auto check_end = [&] {
    CHECK(output.ends_with(tail.lines()));
    CHECK(tail.truncated() == (tail.lines().size() < output.size()));
    CHECK(tail.skipped_lines() + std::ranges::count(tail.lines(), '\n') == lines);
  };
  pack_tail(tail, packed_bytes);
  CHECK(tail.lines().size() <= short_tail_bytes);
  CHECK(tail.longer().size() <= packed_bytes);
  check_end();
  unpack_tail(tail);
  check_end();
  if (packed_bytes == packed_tail_bytes) CHECK(tail.truncated() == (lines > 3000));
  if (packed_bytes > 0 && lines >= 3000) CHECK(tail.lines().size() > 2 * short_tail_bytes);
}

TEST_CASE("Only the long tail has gaps, since older servers would print them") {
  const std::size_t packed_bytes = GENERATE(as<std::size_t>(), 0, packed_tail_bytes);
  const std::string end = noisy_output(2);
  const std::string output = noisy_output(3).append(gap_line).append(end);
  v1::LogText tail;
  tail.set_lines(output);
  pack_tail(tail, packed_bytes);
  CHECK(tail.lines() == end);
  CHECK(tail.truncated());
  CHECK(tail.skipped_lines() == 0);
  unpack_tail(tail);
  CHECK(tail.lines() == (packed_bytes == 0 ? end : output));
  CHECK(tail.truncated() == (packed_bytes == 0));
  CHECK(split_at_gaps(tail.lines()).back() == end);
}

TEST_CASE("A damaged long tail leaves the short one") {
  v1::LogText tail;
  tail.set_lines(noisy_output(3000));
  pack_tail(tail);
  const std::string short_tail = tail.lines();
  tail.mutable_longer()->resize(100);
  unpack_tail(tail);
  CHECK((tail.lines() == short_tail));
  CHECK(tail.truncated());
}

}  // namespace
}  // namespace berth::spec
