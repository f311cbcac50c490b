#include "spec/documents/label_selector.h"

#include <algorithm>
#include <optional>

#include <fmt/ranges.h>

#include "model/text.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/scalars.h"

namespace berth::spec {
namespace {

// Each term is tested on every node.
constexpr std::size_t most_selector_terms = 16;
constexpr std::size_t most_selector_bytes = 2048;

std::vector<std::string_view> split_selector(std::string_view text) {
  std::vector<std::string_view> terms;
  std::size_t start = 0;
  bool is_in_list = false;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || (text[at] == ',' && !is_in_list)) {
      terms.push_back(trimmed(text.substr(start, at - start)));
      start = at + 1;
    } else if (text[at] == '(' || text[at] == ')') {
      is_in_list = text[at] == '(';
    }
  }
  return terms;
}

std::optional<Expression> read_selector_term(std::string_view term) {
  if (term.empty()) return std::nullopt;
  if (term.starts_with('!')) {
    return Expression{std::string(trimmed(term.substr(1))), Operator::does_not_exist};
  }
  const std::string key(term.substr(0, term.find_first_of(" !=(<>")));
  const std::string_view rest = trimmed(term.substr(key.size()));
  if (rest.empty()) return Expression{key, Operator::exists};
  for (const std::string_view sign : {"!=", "==", "="}) {
    if (!rest.starts_with(sign)) continue;
    return Expression{key,
                      sign == "!=" ? Operator::not_in : Operator::in,
                      {std::string(trimmed(rest.substr(sign.size())))}};
  }
  const std::size_t open = rest.find('(');
  if (open == std::string_view::npos || !rest.ends_with(')')) return std::nullopt;
  const std::string_view word = trimmed(rest.substr(0, open));
  auto values = split_list(rest.substr(open + 1, rest.size() - open - 2));
  if (values.empty() || (word != "in" && word != "notin")) return std::nullopt;
  return Expression{key, word == "in" ? Operator::in : Operator::not_in, std::move(values)};
}

std::string format_selector_term(const Expression& term) {
  if (term.op == Operator::exists) return term.key;
  if (term.op == Operator::does_not_exist) return "!" + term.key;
  const bool is_in = term.op == Operator::in;
  if (term.values.size() == 1) return term.key + (is_in ? "=" : "!=") + term.values.front();
  return fmt::format("{} {} ({})", term.key, is_in ? "in" : "notin", fmt::join(term.values, ","));
}

}  // namespace

Result<std::vector<Expression>> parse_selector(std::string_view text) {
  const std::vector<std::string_view> terms = split_selector(text.substr(0, most_selector_bytes));
  if (text.size() > most_selector_bytes || terms.size() > most_selector_terms) {
    return invalid("selector: give at most {} terms in {} bytes", most_selector_terms,
                   most_selector_bytes);
  }
  std::vector<Expression> selector;
  for (const std::string_view term : terms) {
    std::optional<Expression> read = read_selector_term(term);
    if (!read) {
      return invalid(
          "selector: cannot read {}; write KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), "
          "KEY or !KEY, with commas between them",
          quote(term));
    }
    BERTH_TRY(check_label_key("selector", read->key));
    for (const std::string& value : read->values) BERTH_TRY(check_label_value("selector", value));
    selector.push_back(std::move(*read));
  }
  return selector;
}

std::string format_selector(std::span<const Expression> selector) {
  std::vector<std::string> terms;
  for (const Expression& term : selector) terms.push_back(format_selector_term(term));
  return fmt::format("{}", fmt::join(terms, ","));
}

bool selects(std::span<const Expression> selector, const Labels& labels) {
  return std::ranges::all_of(selector, [&](const Expression& term) {
    const auto label = labels.find(term.key);
    return matches(term, label == labels.end() ? nullptr : &label->second);
  });
}

}  // namespace berth::spec
