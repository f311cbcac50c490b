#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "model/text.h"
#include "spec/documents/scalars.h"
#include "spec/job_files/sbatch/directives.h"

namespace berth::spec {

// A script's directives, of which each that is honoured is taken once.
class DirectiveTable {
 public:
  DirectiveTable(std::vector<Directive> directives, std::vector<std::string>& warnings)
      : left_(std::move(directives)), warnings_(warnings) {}

  // Of several with one name, the last holds.
  [[nodiscard]] std::optional<Directive> take(std::string_view name) {
    std::optional<Directive> last;
    std::erase_if(left_, [&](const Directive& each) {
      if (each.name == name) last = each;
      return each.name == name;
    });
    return last;
  }

  // `parse` turns text into a Result.
  template <typename Parse>
  [[nodiscard]] auto take_value(std::string_view name, const Parse& parse)
      -> Result<std::optional<typename std::invoke_result_t<Parse, std::string_view>::value_type>> {
    const std::optional<Directive> directive = take(name);
    if (!directive) return std::nullopt;
    auto value = parse(directive->value);
    if (!value) return directive->error(value.error().message);
    return std::move(*value);
  }

  void warn(const Directive& directive, std::string_view text) {
    warnings_.push_back(directive.describe(text));
  }

  // Names all that nobody has taken.
  void finish() {
    for (const Directive& each : left_) {
      const bool is_for_output = each.name == "output" || each.name == "error";
      // A script does not say which of the site's levels is Slurm's switch or block.
      const bool is_for_topology = each.name == "switches" || each.name == "segment";
      warn(each, is_for_output     ? "is not honoured; `berth logs` has the output"
                 : is_for_topology ? "is not honoured; `berth run` has --near and --segment"
                                   : "is not honoured by Berth");
    }
  }

 private:
  std::vector<Directive> left_;
  std::vector<std::string>& warnings_;
};

}  // namespace berth::spec
