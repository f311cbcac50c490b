#include "spec/documents/section.h"

#include <algorithm>

#include "model/text.h"
#include "spec/documents/scalars.h"
#include "spec/documents/skipped_keys.h"

namespace berth::spec {

struct Section::State {
  // `opened` means that the keys below are judged one by one.
  enum class Mark : std::uint8_t { unseen, opened, used, ignored, faulty };

  void mark(Value value, Mark mark) {
    if (value.exists() && marks[value.index()] != Mark::faulty) marks[value.index()] = mark;
  }

  // `message` has the form "FILE:LINE: PATH: problem". One fault for each value is enough.
  void add_fault(Value value, const std::string& message) {
    if (value.exists() && marks[value.index()] == Mark::faulty) return;
    mark(value, Mark::faulty);
    const std::string place = value.describe("");
    faults.push_back({value.path(), value.line(), KeyUse::refused, message.substr(place.size())});
  }

  [[nodiscard]] std::string unknown_key_note(Value map, Value entry) const {
    const auto found = asked.find(map.index());
    if (found == asked.end()) return "unknown key";
    for (const std::string& key : found->second) {
      if (equal_ignoring_case(key, entry.key())) return "repeats " + key + " in another case";
    }
    return describe_unknown_key(entry.key(), found->second);
  }

  void report_below(Value parent, std::vector<KeyReport>& reports) const {
    for (const Value entry : parent) {
      const auto add = [&](KeyUse use, std::string note) {
        reports.push_back({entry.path(), entry.line(), use, std::move(note)});
      };
      const Mark mark = marks[entry.index()];
      if (mark == Mark::opened && !entry.empty()) {
        report_below(entry, reports);
      } else if (mark == Mark::ignored) {
        add(KeyUse::without_effect, why_ignored.at(entry.index()));
      } else if (mark == Mark::unseen) {
        add(KeyUse::unknown, unknown_key_note(parent, entry));
      } else if (mark != Mark::faulty) {
        add(KeyUse::used, "");
      }
    }
  }

  [[nodiscard]] std::string line_for(const KeyReport& key) const {
    const std::string line = key.line == 0 ? "" : fmt::format(":{}", key.line);
    return fmt::format("{}{}: {}{}{}", document->source, line, key.path,
                       key.path.empty() ? "" : ": ", key.note);
  }

  [[nodiscard]] Status refuse_all(const std::vector<KeyReport>& keys) const {
    constexpr std::size_t most_shown = 20;
    if (keys.empty()) return {};
    std::string message;
    for (std::size_t i = 0; i < std::min(keys.size(), most_shown); ++i) {
      message += (i == 0 ? "" : "\n") + line_for(keys[i]);
    }
    if (keys.size() > most_shown) message += fmt::format("\nand {} more", keys.size() - most_shown);
    return invalid("{}", message);
  }

  DocumentPtr document;
  Value root;
  std::vector<Mark> marks;
  std::map<std::uint32_t, std::vector<std::string>> asked;
  std::map<std::uint32_t, std::string> why_ignored;
  std::vector<KeyReport> faults;
};

Section::Section(std::shared_ptr<State> state, Value value, Value place, std::string missing_path)
    : state_(std::move(state)),
      value_(value),
      place_(place),
      missing_path_(std::move(missing_path)) {}

Result<Section> Section::of(DocumentPtr document) {
  const std::vector<Value> roots = document->roots();
  if (roots.size() > 1) return roots[1].error("a second document starts here; merge the two");
  auto state = std::make_shared<State>();
  state->marks.resize(document->entries.size());
  state->document = std::move(document);
  if (!roots.empty()) {
    BERTH_TRY(expect_kind(roots[0], ValueKind::map));
    state->root = roots[0];
  }
  for (const Value entry : state->root) {
    if (holds_anchors(entry.key())) state->mark(entry, State::Mark::used);
  }
  return Section(state, state->root, state->root);
}

Result<Section> Section::open(const std::filesystem::path& path) {
  return read_document(path).and_then(of);
}

Result<Section> Section::parse(std::string text, std::string source) {
  return parse_document(std::move(text), std::move(source)).and_then(of);
}

Value Section::find(std::string_view key) const {
  if (exists()) state_->asked[value_.index()].emplace_back(key);
  return value_[key];
}

Value Section::take(std::string_view key) const {
  const Value value = find(key);
  state_->mark(value, State::Mark::used);
  return value;
}

// Absent unless the value is of that kind.
Value Section::take(std::string_view key, ValueKind kind) const {
  const Value value = take(key);
  if (value.is_null()) return {};
  const Status expected = expect_kind(value, kind);
  if (expected) return value;
  state_->add_fault(value, expected.error().message);
  return {};
}

template <typename T>
bool Section::store(Value value, Result<T> parsed, T& field) const {
  if (!value.exists()) return false;
  if (!parsed) {
    refuse(value, parsed.error().message);
    return false;
  }
  field = std::move(*parsed);
  return true;
}

bool Section::read(std::string_view key, std::string& field) const {
  const Value value = take(key, ValueKind::scalar);
  if (!is_clean(value.text())) {
    refuse(value, "the text holds a NUL character");
    return false;
  }
  return store<std::string>(value, std::string(value.text()), field);
}

bool Section::read(std::string_view key, bool& field) const {
  const Value value = take(key, ValueKind::scalar);
  return store(value, parse_bool(value.text()), field);
}

bool Section::read(std::string_view key, Duration& field, Duration least) const {
  const Value value = take(key, ValueKind::scalar);
  Result<Duration> duration = parse_duration(value.text());
  if (duration && *duration < least) {
    duration = invalid("{} is too short; give at least {}", value.text(), format_duration(least));
  }
  return store(value, duration, field);
}

bool Section::read(std::string_view key, double& field, double least, double most) const {
  const Value value = take(key, ValueKind::scalar);
  Result<double> number = parse_number(value.text());
  if (number && (*number < least || *number > most)) {
    number = most == std::numeric_limits<double>::max()
                 ? invalid("{} is out of range; give at least {}", *number, least)
                 : invalid("{} is out of range; give a number from {} to {}", *number, least, most);
  }
  return store(value, number, field);
}

std::optional<Wide> Section::read_integer(std::string_view key, Wide least, Wide most) const {
  const Value value = take(key, ValueKind::scalar);
  Wide number = 0;
  if (!store(value, parse_integer(value.text(), least, most), number)) return std::nullopt;
  return number;
}

bool Section::read(std::string_view key, std::vector<std::string>& field) const {
  const Value list = take(key, ValueKind::list);
  std::vector<std::string> items;
  for (const Value item : list) {
    if (!item.is_scalar()) {
      refuse(list, fmt::format("item {} must be a single value", items.size()));
      return false;
    }
    items.emplace_back(item.text());
  }
  return store<std::vector<std::string>>(list, std::move(items), field);
}

bool Section::read(std::string_view key, ResourceList& field) const {
  const Section amounts = section(key);
  if (!amounts.exists()) return false;
  field = {};
  for (const std::string& name : amounts.keys()) {
    amounts.require(name);
    const Value value = amounts.take(name, ValueKind::scalar);
    Amount amount = 0;
    if (store(value, parse_typed_amount(name, value.text()), amount)) field.set(name, amount);
  }
  return true;
}

Section Section::section(std::string_view key) const {
  const Value map = take(key, ValueKind::map);
  state_->mark(map, State::Mark::opened);
  if (map.exists()) return {state_, map, map};
  return {state_, map, place_, missing_path_ + path_step(key)};
}

Section Section::item(Value list, Value item) const {
  // The list's other items may have been read as plain values.
  if (state_->marks[list.index()] != State::Mark::opened) {
    for (const Value other : list) state_->mark(other, State::Mark::used);
    state_->mark(list, State::Mark::opened);
  }
  if (const Status expected = expect_kind(item, ValueKind::map); !expected) {
    state_->add_fault(item, expected.error().message);
    return {state_, {}, item};
  }
  state_->mark(item, State::Mark::opened);
  return {state_, item, item};
}

std::vector<Section> Section::list(std::string_view key) const {
  const Value list = take(key, ValueKind::list);
  std::vector<Section> sections;
  for (const Value entry : list) {
    if (Section section = item(list, entry); section.exists()) sections.push_back(section);
  }
  return sections;
}

std::vector<Section> Section::one_or_list(std::string_view key) const {
  return value_[key].is_map() ? std::vector{section(key)} : list(key);
}

std::vector<std::string> Section::keys() const {
  std::vector<std::string> keys;
  for (const Value entry : value_) keys.emplace_back(entry.key());
  return keys;
}

bool Section::has(std::string_view key) const { return !value_[key].is_null(); }

void Section::require(std::string_view key) const {
  const Value value = find(key);
  if (value.text().empty() && value.empty()) refuse(key, "is required; give it a value");
}

void Section::refuse(std::string_view key, std::string_view problem) const {
  if (const Value value = find(key); value.exists()) return refuse(value, problem);
  std::string path = place_.path() + missing_path_ + path_step(key);
  if (path.starts_with('.')) path.erase(0, 1);
  state_->faults.push_back({std::move(path), place_.line(), KeyUse::refused, std::string(problem)});
}

void Section::refuse(Value value, std::string_view problem) const {
  state_->add_fault(value, value.describe(problem));
}

void Section::ignore(std::string_view key, std::string_view why) const {
  const Value value = find(key);
  if (!value.exists()) return;
  state_->mark(value, State::Mark::ignored);
  state_->why_ignored[value.index()] = why;
}

std::vector<KeyReport> Section::report() const {
  std::vector<KeyReport> reports;
  state_->report_below(state_->root, reports);
  reports.insert(reports.end(), state_->faults.begin(), state_->faults.end());
  std::ranges::stable_sort(reports, {}, &KeyReport::line);
  return reports;
}

Status Section::finish() const {
  std::vector<KeyReport> keys = report();
  std::erase_if(keys, [](const KeyReport& key) { return key.use < KeyUse::refused; });
  return state_->refuse_all(keys);
}

Status Section::finish_ignoring_unknown_keys() const { return state_->refuse_all(state_->faults); }

std::vector<std::string> Section::warnings() const {
  std::vector<std::string> lines;
  for (KeyReport& key : report()) {
    if (key.use != KeyUse::without_effect) continue;
    key.note.insert(0, "has no effect: ");
    lines.push_back(state_->line_for(key));
  }
  return lines;
}

}  // namespace berth::spec
