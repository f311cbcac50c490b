#include "cli/framework/command.h"
#include "support/catch.h"

namespace berth::cli {
namespace {

using Texts = std::vector<std::string>;

// What a command was given, as the options' names and values.
Texts given_to_command(const Texts& words) {
  Texts given;
  const auto declare = [&given](Command& command, const std::string& name) -> Option& {
    return command.custom(name, "", [&given, name](const std::string& text) {
      given.push_back(name + ' ' + text);
      return Status();
    });
  };
  Command root("tool", "", {});
  Command& list = root.add("list", "", {});
  declare(list, "ITEM").repeats();
  declare(list, "--tag").repeats();
  Command& get = root.add("get", "", {});
  declare(get, "NAME").required();
  Command& run = root.add("run", "", {});
  run.trailing = &given;
  for (Command* command : {&list, &get, &run}) command->action([] { return Status(); });

  REQUIRE(execute(root, words) == 0);
  return given;
}

TEST_CASE("Words reach a command as they were typed") {
  const std::vector<std::pair<Texts, Texts>> cases{
      {{"list", "[a,b]", "", "-1", "-"}, {"ITEM [a,b]", "ITEM ", "ITEM -1", "ITEM -"}},
      {{"list", "--tag", "[x,y]", "a", "--tag=z", "b"},
       {"ITEM a", "ITEM b", "--tag [x,y]", "--tag z"}},
      {{"list", "get", "list", "help"}, {"ITEM get", "ITEM list", "ITEM help"}},
      {{"list", "a", "--", "--tag", "--"}, {"ITEM a", "ITEM --tag", "ITEM --"}},
      {{"get", "--", "-h"}, {"NAME -h"}},
      {{"run", "--", "get", "--help", "--"}, {"get", "--help", "--"}},
  };
  for (const auto& [words, expected] : cases) {
    CAPTURE(words);
    CHECK(given_to_command(words) == expected);
  }
}

}  // namespace
}  // namespace berth::cli
