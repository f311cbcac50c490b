#include "executor/categories.h"

#include <algorithm>
#include <map>

#include <re2/re2.h>

#include "model/text.h"
#include "os/log.h"
#include "spec/documents/section.h"

namespace berth::executor {
namespace {

using spec::Section;
using FailureTest = std::function<bool(const v1::Failure&)>;
using ContainerTest = std::function<bool(const api::ContainerStatus&)>;

std::shared_ptr<const RE2> read_pattern(const Section& matcher) {
  std::string text;
  matcher.require("pattern");
  matcher.read("pattern", text);
  auto pattern = std::make_shared<const RE2>(text, RE2::Quiet);
  if (!pattern->ok()) matcher.refuse("pattern", "is no regular expression: " + pattern->error());
  return pattern;
}

FailureTest in_any_container(const Section& rule, ContainerTest test) {
  std::string name;
  rule.read("containerName", name);
  return [name, test = std::move(test)](const v1::Failure& failure) {
    return std::ranges::any_of(failure.containers(), [&](const api::ContainerStatus& container) {
      return (name.empty() || container.name() == name) && test(container);
    });
  };
}

FailureTest read_exit_codes(const Section& rule) {
  const Section matcher = rule.section("onExitCodes");
  std::string relation;
  std::vector<std::string> words;
  matcher.read("operator", relation);
  matcher.require("values");
  matcher.read("values", words);
  if (relation != "In" && relation != "NotIn") matcher.refuse("operator", "must be In or NotIn");
  std::vector<std::int32_t> codes;
  for (const std::string& word : words) {
    const auto code = to_number<std::int32_t>(word);
    if (!code) matcher.refuse("values", "must be whole numbers");
    codes.push_back(code.value_or(0));
  }
  return in_any_container(
      rule, [codes, listed = relation == "In"](const api::ContainerStatus& container) {
        return container.exitcode() != 0 &&
               (std::ranges::count(codes, container.exitcode()) > 0) == listed;
      });
}

FailureTest read_conditions(const Section& rule) {
  static const std::map<std::string, api::Cause> causes{
      {"OOMKilled", api::OOM},
      {"Evicted", api::Evicted},
      {"DeadlineExceeded", api::DeadlineExceeded}};
  std::vector<std::string> names;
  rule.read("onConditions", names);
  std::vector<api::Cause> wanted;
  for (const std::string& name : names) {
    if (causes.contains(name)) {
      wanted.push_back(causes.at(name));
    } else {
      rule.refuse("onConditions", "may hold only OOMKilled, Evicted and DeadlineExceeded");
    }
  }
  const FailureTest ran_out = in_any_container(
      rule, [](const api::ContainerStatus& container) { return container.cause() == api::OOM; });
  return [wanted, ran_out](const v1::Failure& failure) {
    return std::ranges::any_of(wanted, [&](api::Cause cause) {
      return cause == api::OOM ? ran_out(failure) : failure.cause() == cause;
    });
  };
}

FailureTest read_matcher(const Section& rule) {
  const std::array matchers{"onExitCodes", "onConditions", "onTerminationMessage", "onPodError"};
  if (rule.has("onPodEvents")) {
    rule.refuse(
        "onPodEvents",
        "is not built; a stuck pod's warnings are in its message, which onPodError matches");
  } else if (std::ranges::count_if(matchers, [&](const char* key) { return rule.has(key); }) != 1) {
    rule.refuse("onExitCodes",
                "a rule needs exactly one of onExitCodes, onConditions, onTerminationMessage and "
                "onPodError");
  }
  if (rule.has("onExitCodes")) return read_exit_codes(rule);
  if (rule.has("onTerminationMessage")) {
    const auto pattern = read_pattern(rule.section("onTerminationMessage"));
    return in_any_container(rule, [pattern](const api::ContainerStatus& container) {
      return RE2::PartialMatch(container.message(), *pattern);
    });
  }
  if (!rule.has("onPodError")) return read_conditions(rule);
  const auto pattern = read_pattern(rule.section("onPodError"));
  return [pattern](const v1::Failure& failure) {
    return RE2::PartialMatch(failure.message(), *pattern);
  };
}

const char* category_of_cause(const v1::Failure& failure) {
  if (failure.cause() == api::OOM) return category::oom;
  if (failure.cause() == api::Evicted) return category::evicted;
  if (failure.cause() == api::DeadlineExceeded) return category::deadline;
  const auto failed = [](const api::ContainerStatus& container) {
    return container.exitcode() != 0;
  };
  return std::ranges::any_of(failure.containers(), failed) ? category::exit_code : category::other;
}

}  // namespace

Result<Categories> Categories::read(const std::filesystem::path& path) {
  BERTH_ASSIGN(const Section root, Section::open(path));
  const bool is_armadas = root.has("application");
  const Section parent = is_armadas ? root.section("application") : root;
  const Section section =
      parent.has("errorCategories") ? parent.section("errorCategories") : parent;
  Categories categories;
  bool enabled = true;
  section.read("enabled", enabled);
  if (enabled) section.require("categories");
  section.read("defaultCategory", categories.default_category_);
  section.read("defaultSubcategory", categories.default_subcategory_);
  for (const Section& entry : section.list("categories")) {
    std::string name;
    entry.require("name");
    entry.read("name", name);
    entry.ignore("action", "a failed pod is always deleted when a retry needs its name");
    for (const Section& rule : entry.list("rules")) {
      Rule& added =
          categories.rules_.emplace_back(Rule{.category = name, .matches = read_matcher(rule)});
      rule.read("subcategory", added.subcategory);
      rule.read("hint", added.hint);
    }
  }
  BERTH_TRY(is_armadas ? root.finish_ignoring_unknown_keys() : root.finish());
  for (const std::string& warning : root.warnings()) log::warning(warning);
  return enabled ? categories : Categories();
}

void Categories::classify(v1::Failure& failure) const {
  const auto rule =
      std::ranges::find_if(rules_, [&](const Rule& each) { return each.matches(failure); });
  if (rule != rules_.end()) {
    failure.set_category(rule->category);
    failure.set_subcategory(rule->subcategory);
    if (!rule->hint.empty()) failure.mutable_message()->append("\n" + rule->hint);
  } else if (!default_category_.empty()) {
    failure.set_category(default_category_);
    failure.set_subcategory(default_subcategory_);
  } else if (failure.category().empty()) {
    failure.set_category(category_of_cause(failure));
  }
}

}  // namespace berth::executor
