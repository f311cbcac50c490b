#include "cli/client/future_time.h"

#include "support/catch.h"

namespace berth::cli {
namespace {

// A Tuesday. The clocks of Paris skip an hour on the Sunday after.
const Time tuesday_noon = *parse_time("2030-03-26T12:00:00Z");

std::string time_meant(std::string_view text, Time base = tuesday_noon) {
  const Result<Time> time = read_future_time(text, tuesday_noon, base);
  return time ? format_time(*time).substr(5, 11) : time.error().message;
}

TEST_CASE("Times are read as people type them") {
  CHECK(time_meant("now") == "03-26T12:00");
  CHECK(time_meant("in 2 hours") == "03-26T14:00");
  CHECK(time_meant("+1d30m") == "03-27T12:30");
  CHECK(time_meant("18:00 UTC") == "03-26T18:00");
  CHECK(time_meant("08:00Z") == "03-27T08:00");
  CHECK(time_meant("tomorrow at 12am utc") == "03-27T00:00");
  CHECK(time_meant("Tuesday 8 pm UTC") == "03-26T20:00");
  CHECK(time_meant("tuesday 08:00 UTC") == "04-02T08:00");
  CHECK(time_meant("next tue 20:00 UTC") == "04-02T20:00");
  CHECK(time_meant("2030-04-01T08:00+02:00") == "04-01T06:00");
  CHECK(time_meant("Mon 2030-04-01 08:00 -05:00") == "04-01T13:00");
  CHECK(time_meant("2030-04-01T08:00:00Z") == "04-01T08:00");
}

TEST_CASE("An end counts from the start, unless it says otherwise") {
  const Time friday = *parse_time("2030-03-29T20:00:00Z");
  CHECK(time_meant("4h", friday) == "03-30T00:00");
  CHECK(time_meant("06:00 UTC", friday) == "03-30T06:00");
  CHECK(time_meant("thursday UTC", friday) == "04-04T00:00");
  CHECK(time_meant("in 4h", friday) == "03-26T16:00");
}

TEST_CASE("An end takes its start's zone, and may be on the same next weekday") {
  const auto end_meant = [](std::string_view from, std::string_view until) {
    const Time start = read_future_time(from, tuesday_noon, tuesday_noon).value();
    return format_time(read_future_time(until, tuesday_noon, start, from).value()).substr(5, 11);
  };
  CHECK(end_meant("next tuesday 08:00 UTC", "next tuesday 18:00") == "04-02T18:00");
  CHECK(end_meant("today 14:00 UTC", "next tuesday 18:00") == "04-02T18:00");
  CHECK(end_meant("friday 08:00 Asia/Tokyo", "18:00") == "03-29T09:00");
  CHECK(end_meant("2030-04-01T08:00:00.000-05:00", "18:00") == "04-01T23:00");
  CHECK(end_meant("friday 08:00 Asia/Tokyo", "18:00 UTC") == "03-29T18:00");
}

TEST_CASE("A named zone's change of clocks is heeded") {
  CHECK(time_meant("saturday 08:00 Europe/Paris") == "03-30T07:00");
  CHECK(time_meant("sunday 08:00 Europe/Paris") == "03-31T06:00");
  CHECK(time_meant("sunday 02:30 Europe/Paris").starts_with("the clocks skip"));
}

TEST_CASE("What is no time is refused") {
  for (const char* text : {"", " ", "8", "soon", "25:00", "13pm", "2030-02-30", "-2h", "UTC",
                           "next", "monday tuesday", "08:00 09:00", "08:00 Mars/Olympus", "in"}) {
    INFO(text);
    CHECK(time_meant(text).starts_with("cannot read"));
  }
  CHECK(time_meant("monday 2030-04-02").starts_with("2030-04-02 is another day"));
}

}  // namespace
}  // namespace berth::cli
