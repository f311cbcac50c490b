#include "model/period.h"

#include "support/catch.h"

namespace berth {
namespace {

TEST_CASE("Periods follow the calendar in UTC, from their first moment to their last") {
  const auto day = [](std::string_view date) {
    return parse_time(std::string(date) + "T00:00:00Z").value();
  };
  for (const auto& [period, start, end] : {std::tuple(Period::day, "2028-02-29", "2028-03-01"),
                                           std::tuple(Period::week, "2029-12-31", "2030-01-07"),
                                           std::tuple(Period::month, "2030-02-01", "2030-03-01"),
                                           std::tuple(Period::month, "2030-12-01", "2031-01-01")}) {
    for (const Time time : {day(start), day(end) - Duration(1)}) {
      CHECK(start_of(period, time) == day(start));
      CHECK(end_of(period, time) == day(end));
    }
  }
}

}  // namespace
}  // namespace berth
