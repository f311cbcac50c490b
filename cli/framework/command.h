#pragma once

#include <concepts>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/error.h"
#include "model/time.h"

// Commands and their flags, declared as plain data. CLI11 parses them and writes their help, but
// its headers are slow to compile and it has no completion, so commands do not see it.
//
//   Command& command = root.add("greet", "Say hello", {"berth greet Ada --times 2"});
//   auto& flags = command.keep<GreetFlags>();
//   command.argument("NAME", flags.name, "Whom to greet").required();
//   command.option("--times", flags.times, "How often").value("N").by_default("1");
//   command.action([&flags] { return greet(flags); });

namespace berth::cli {

// How text on the command line becomes a value. An error need not name the flag.
[[nodiscard]] Status read_value(const std::string& text, std::string& value);
[[nodiscard]] Status read_value(const std::string& text, double& value);
[[nodiscard]] Status read_value(const std::string& text, Duration& value);
[[nodiscard]] Result<std::uint64_t> read_whole_number(const std::string& text, std::uint64_t most);

template <std::unsigned_integral Number>
[[nodiscard]] Status read_value(const std::string& text, Number& value) {
  BERTH_ASSIGN(value, read_whole_number(text, std::numeric_limits<Number>::max()));
  return {};
}

template <typename Value>
[[nodiscard]] Status read_value(const std::string& text, std::optional<Value>& value) {
  return read_value(text, value.emplace());
}

template <typename Value>
[[nodiscard]] Status read_value(const std::string& text, std::vector<Value>& values) {
  return read_value(text, values.emplace_back());
}

struct Option {
  using Reader = std::function<Status(const std::string&)>;

  Option& required();
  // What help calls the value, such as FILE.
  Option& value(std::string name);
  // The variable that stands in for the flag when that is absent.
  Option& environment(std::string name);
  Option& one_of(std::vector<std::string> words);
  Option& repeats();
  // Tells help what holds when the flag is absent.
  Option& by_default(const std::string& text);

  [[nodiscard]] bool is_positional() const { return !names.starts_with('-'); }
  [[nodiscard]] std::string long_name() const { return names.substr(names.rfind(',') + 1); }

  // "--queue", "-q,--queue", or "FILE" for a positional argument.
  std::string names;
  std::string help;
  Reader read;
  bool takes_value = true;
  bool is_required = false;
  bool is_repeated = false;
  std::string value_name = "TEXT";
  std::string variable;
  std::vector<std::string> choices;
  // The heading under which help lists it.
  std::string section = "Flags";
};

// Refuses an empty name, so that an unset shell variable cannot widen a choice to everything.
[[nodiscard]] Option::Reader name_reader(std::string& name);

// References to commands, options and kept values last as long as the root does.
class Command {
 public:
  // Gives the program's exit code. An error is printed, and gives 1.
  using Action = std::function<Result<int>()>;

  Command(std::string command_name, std::string command_summary, std::vector<std::string> lines);

  // Each example is a whole command line.
  Command& add(std::string child_name, std::string child_summary, std::vector<std::string> lines);

  // Makes a value for the flags to fill.
  template <typename Flags>
  Flags& keep() {
    auto flags = std::make_shared<Flags>();
    kept_.push_back(flags);
    return *flags;
  }

  // `target` is a string, an unsigned number, a double or a Duration; an optional of one; or a
  // vector of them, for a flag that may be repeated.
  template <typename Value>
  Option& option(std::string names, Value& target, std::string help) {
    Option& added = custom(std::move(names), std::move(help),
                           [&target](const std::string& text) { return read_value(text, target); });
    added.is_repeated = requires { target.emplace_back(); };
    return added;
  }
  template <typename Value>
  Option& argument(std::string argument_name, Value& target, std::string help) {
    return option(std::move(argument_name), target, std::move(help));
  }
  Option& custom(std::string names, std::string help, Option::Reader read);
  Option& flag(std::string names, bool& target, std::string help);

  // `run` returns a Status, or a Result<int> with the exit code.
  template <typename Run>
  void action(Run run) {
    if constexpr (std::same_as<decltype(run()), Status>) {
      act = [run = std::move(run)] { return run().map([] { return 0; }); };
    } else {
      act = std::move(run);
    }
  }

  std::string name;
  std::string summary;
  std::vector<std::string> examples;
  // More for the command's own help.
  std::string details;
  // The heading under which the parent's help lists it.
  std::string section = "Commands";
  std::deque<Option> options;
  std::vector<std::unique_ptr<Command>> children;
  // If set, takes the words after "--" exactly as they are.
  std::vector<std::string>* trailing = nullptr;
  // They are a command to run, rather than optional arguments.
  bool takes_command = true;
  // Runs when no child is named.
  Action act;

 private:
  std::vector<std::shared_ptr<void>> kept_;
};

// Runs the command that `words` name, and returns the exit code: 2 if they make no sense.
[[nodiscard]] int execute(const Command& root, std::vector<std::string> words);

}  // namespace berth::cli
