#include "spec/wire/queue_tree.h"

#include "spec/wire/queue_file.h"
#include "support/catch.h"

namespace berth::spec {
namespace {

// One document for each line, which holds its keys.
Status validate_lines(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += "---\n{kind: Queue, " + line + "}\n";
  BERTH_ASSIGN(const QueueFile file, parse_queue_file(text, "queues.yaml"));
  QueuesByName queues;
  for (const v1::QueueDefinition& queue : file.queues) {
    queues[queue.queue().name()] = std::make_shared<const v1::QueueDefinition>(queue);
  }
  return validate_tree({}, queues);
}

std::string guaranteeing(std::string_view keys, int cpus, std::string_view pool = "''") {
  return fmt::format("{}, guarantees: [{{resource: cpu, amount: {}, pool: {}}}]", keys, cpus, pool);
}

TEST_CASE("A tree that cannot be is refused by name") {
  using Lines = std::vector<std::string>;
  Lines deep{"name: q0"};
  for (int level = 1; level < 9; ++level)
    deep.push_back(fmt::format("name: q{}, parent: q{}", level, level - 1));
  for (const auto& [lines, refusal] : std::vector<std::pair<Lines, std::string>>{
           {{"name: a, parent: a"}, "queue a: its parents form a cycle, a in a"},
           {{"name: a, parent: b", "name: b, parent: c", "name: c, parent: b"}, "a in b in c in b"},
           {{"name: a, parent: b"}, "queue a: its parent \"b\" does not exist"},
           {deep, "queue q8: it is more than 8 levels deep"},
           {{guaranteeing("name: top", 4), "name: mid, parent: top",
             guaranteeing("name: a, parent: mid", 3), guaranteeing("name: b, parent: top", 2, "p")},
            "queue top: the guarantees of the queues below it come to 5 CPUs, and its own is 4 "
            "CPUs"},
           {{guaranteeing("name: top", 4, "p"), guaranteeing("name: a, parent: top", 1, "r")},
            "1 CPU in pool r"},
           {{"name: a, budgets: [{resource: cpu, hours: 5, per: year}]"}, "budgets[0].per"},
           {{"name: a, budgets: [{resource: cpu, per: day}]"}, "budgets[0].hours"},
           {{"name: a, userLimits: [{resource: cpu, amount: -1}]"}, "userLimits[0].amount"}}) {
    INFO(refusal);
    const Status valid = validate_lines(lines);
    REQUIRE_FALSE(valid);
    CHECK_THAT(valid.error().message, ContainsSubstring(refusal));
  }
}

TEST_CASE("Children may have all of a parent's guarantee, or any where it states none") {
  CHECK(
      validate_lines({guaranteeing("name: a, parent: top", 3),
                      guaranteeing("name: b, parent: top", 1, "p"), guaranteeing("name: top", 4)}));
  CHECK(validate_lines({guaranteeing("name: a, parent: top", 3), "name: top"}));
}

}  // namespace
}  // namespace berth::spec
