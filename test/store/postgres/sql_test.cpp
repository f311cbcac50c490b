#include "store/postgres/sql.h"

#include "support/catch.h"

namespace berth::store {
namespace {

std::optional<std::string> only_cell_of(
    std::initializer_list<std::optional<std::string_view>> values) {
  SqlArray array(Sql<std::string_view>::type);
  for (const auto& value : values) array.add(value);
  const std::optional<std::string_view> cell = array.only_cell();
  return cell ? std::optional(std::string(*cell)) : std::nullopt;
}

}  // namespace

TEST_CASE("A column travels as one value only if all its cells are the same") {
  using namespace std::literals;
  CHECK(only_cell_of({"ab", "ab", "ab"}) == "\0\0\0\2ab"s);
  CHECK(only_cell_of({std::nullopt, std::nullopt}) == "\xff\xff\xff\xff");
  CHECK_FALSE(only_cell_of({}));
  CHECK_FALSE(only_cell_of({"ab", "ab", "ac"}));
  CHECK_FALSE(only_cell_of({"", std::nullopt}));
  // The bytes of these two cells repeat after half their length.
  CHECK_FALSE(only_cell_of({"", "\0\0\0\0\0\0\0\x08"sv}));
}

}  // namespace berth::store
