#include "model/scheduling_key.h"

#include "support/catch.h"

namespace berth {

TEST_CASE("An empty affinity term and absent affinity are different keys") {
  const SchedulingKey absent;
  const SchedulingKey empty_term{.affinity = std::vector<AffinityTerm>(1)};
  CHECK_FALSE(KeyEqual()(absent, empty_term));
}

TEST_CASE("The order of a key's lists does not matter") {
  SchedulingKey a{.tolerations = {{.key = "x"}, {.key = "y"}}, .pools = {"b", "a", "a"}};
  SchedulingKey b{.tolerations = {{.key = "y"}, {.key = "x"}}, .pools = {"a", "b"}};
  normalize(a);
  normalize(b);
  CHECK(KeyEqual()(a, b));
  CHECK(KeyHash()(a) == KeyHash()(b));
}

TEST_CASE("Expressions treat a missing label as Kubernetes does") {
  const std::string sixteen = "16";
  const std::string word = "many";
  CHECK(matches({"k", Operator::not_in, {"a"}}, nullptr));
  CHECK_FALSE(matches({"k", Operator::less, {"8"}}, nullptr));
  CHECK(matches({"k", Operator::greater, {"8"}}, &sixteen));
  CHECK_FALSE(matches({"k", Operator::greater, {"8"}}, &word));
}

}  // namespace berth
