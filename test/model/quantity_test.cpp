#include "model/quantity.h"

#include <fstream>

#include "model/resources.h"
#include "model/text.h"
#include "support/test_data.h"

namespace berth {

TEST_CASE("Every quantity in Kubernetes's own tests parses to its value or is refused") {
  const auto path = test::test_data("data/quantities.tsv");
  if (!path) return;
  std::ifstream file(*path);
  std::string line;
  std::getline(file, line);
  int rows = 0;
  for (; std::getline(file, line); ++rows) {
    const std::vector<std::string> cells = split_list(line, '\t');
    const Result<Quantity> parsed = parse_quantity(cells[0].substr(1, cells[0].size() - 2));
    INFO(line);
    CHECK((parsed ? to_decimal(*parsed) : "INVALID") == cells[1]);
  }
  CHECK(rows == 126);
}

TEST_CASE("Amounts are whole numbers of the smallest unit, rounded up") {
  CHECK(parse_amount("cpu", "1.5").value() == 1500);
  CHECK(parse_amount("cpu", "100u").value() == 1);
  CHECK(parse_amount("memory", "0.05Gi").value() == 53687092);
  CHECK(parse_amount("hugepages-2Mi", "4Mi").value() == 4194304);
  CHECK(parse_amount("nvidia.com/gpu", "2").value() == 2000);
  CHECK(parse_amount("memory", "1e-2000000000").value() == 1);
}

TEST_CASE("An amount that does not fit is refused by name, never wrapped") {
  for (const char* text : {"12E", "9Ei", "8Ei", "9223372036854775807Ki"}) {
    CHECK_THAT(parse_amount("memory", text).error().message,
               ContainsSubstring("of memory is too large"));
  }
  CHECK_THAT(parse_amount("cpu", "10P").error().message, ContainsSubstring("of cpu is too large"));
  CHECK_THAT(parse_amount("cpu", "1e2000000000").error().message, ContainsSubstring("too large"));
  CHECK_THAT(parse_amount("cpu", "-1").error().message, ContainsSubstring("negative"));
}

TEST_CASE("Amounts are written as people write them") {
  CHECK(format_amount("cpu", 500) == "500m");
  CHECK(format_amount("cpu", 4000) == "4");
  CHECK(format_amount("memory", 1536LL << 20) == "1536Mi");
  CHECK(format_amount("memory", 8'000'000'000) == "8G");
  CHECK(format_amount("memory", 1001) == "1001");
  CHECK(format_amount("memory", 0) == "0");
  CHECK(describe_amount("nvidia.com/gpu", 1000) == "1 GPU");
  CHECK(describe_amount("cpu", 500) == "0.5 CPUs");
  CHECK(describe_amount("memory", 1536LL << 20) == "1.5Gi of memory");
}

}  // namespace berth
