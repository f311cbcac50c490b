#include "model/job_array.h"

#include "support/catch.h"

namespace berth {
namespace {

std::vector<std::uint32_t> all_of(const ArrayIndices& indices) {
  std::vector<std::uint32_t> all(indices.size());
  for (std::uint32_t ordinal = 0; ordinal < all.size(); ++ordinal) {
    all[ordinal] = indices.at(ordinal);
    CHECK(indices.ordinal_of(all[ordinal]) == ordinal);
  }
  return all;
}

TEST_CASE("An array's indices are read as Slurm writes them, and written so again") {
  const std::vector<std::pair<std::string, std::vector<std::uint32_t>>> cases{
      {"7", {7}},           {"0-3", {0, 1, 2, 3}},
      {"1,3,5", {1, 3, 5}}, {"0-15:4", {0, 4, 8, 12}},
      {"9,1-2", {1, 2, 9}}, {"0-6:2,3-4", {0, 2, 3, 4, 6}},
      {" 1, 2 ", {1, 2}}};
  for (const auto& [text, expected] : cases) {
    INFO(text);
    const ArrayIndices indices = ArrayIndices::parse(text).value();
    CHECK(all_of(indices) == expected);
    CHECK(all_of(ArrayIndices::parse(indices.text()).value()) == expected);
    CHECK(all_of(ArrayIndices::of(expected)) == expected);
    CHECK(!indices.ordinal_of(expected.back() + 1));
  }
  CHECK(!ArrayIndices::parse("0-15:4")->ordinal_of(5));
  CHECK(parse_array("0-199%10")->throttle == 10);
  CHECK(parse_array("1-1000000")->indices->size() == max_array_tasks);
}

TEST_CASE("A bad range is refused") {
  for (const char* text : {"", "5-1", "1-", "-1", "a", "1-9:0", "1-9%x", "%3", "0-1000000", "1.5",
                           "0-999999,2000000", "99999999999"}) {
    INFO(text);
    CHECK(!parse_array(text));
  }
}

}  // namespace
}  // namespace berth
