#include "cli/client/future_time.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>

#include <absl/time/civil_time.h>
#include <absl/time/time.h>

#include "model/text.h"
#include "spec/documents/scalars.h"

namespace berth::cli {
namespace {

// The parts of a time of day and a date that were typed.
struct TypedTime {
  std::optional<absl::CivilDay> date;
  std::optional<int> days_from_today;
  std::optional<absl::Weekday> weekday;
  bool skips_today = false;
  std::optional<int> second_of_day;
  std::optional<absl::TimeZone> zone;

  [[nodiscard]] bool says_when() const {
    return date || days_from_today || weekday || second_of_day;
  }
};

absl::Time to_absl(Time time) { return absl::FromUnixMillis(time.time_since_epoch().count()); }

std::optional<absl::Weekday> read_weekday(std::string_view word) {
  constexpr std::array<std::string_view, 7> names{"monday", "tuesday",  "wednesday", "thursday",
                                                  "friday", "saturday", "sunday"};
  for (std::size_t day = 0; day < names.size(); ++day) {
    if (word.size() >= 3 && names.at(day).starts_with(word)) return static_cast<absl::Weekday>(day);
  }
  return std::nullopt;
}

// absl would take February 30 for March 2.
std::optional<absl::CivilDay> read_date(const std::string& word) {
  absl::CivilDay day;
  const bool is_date = word.size() == 10 && absl::ParseCivilTime(word, &day);
  return is_date && absl::FormatCivilTime(day) == word ? std::optional(day) : std::nullopt;
}

std::optional<int> read_time_of_day(std::string_view word) {
  if (word == "noon") return 12 * 3600;
  const bool is_pm = word.ends_with("pm");
  const bool is_of_twelve = is_pm || word.ends_with("am");
  if (is_of_twelve) word.remove_suffix(2);
  const std::vector<std::string> parts = split_list(word, ':');
  if (parts.size() < (is_of_twelve ? 1U : 2U) || parts.size() > 3) return std::nullopt;
  std::array<unsigned, 3> numbers{};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    numbers.at(i) = to_number<unsigned>(parts[i]).value_or(60);
  }
  auto [hour, minute, second] = numbers;
  if (minute > 59 || second > 59 || (is_of_twelve ? hour < 1 || hour > 12 : hour > 23)) {
    return std::nullopt;
  }
  if (is_of_twelve) hour = hour % 12 + (is_pm ? 12 : 0);
  return static_cast<int>((hour * 60 + minute) * 60 + second);
}

std::optional<absl::TimeZone> read_zone(const std::string& word) {
  if (const std::string name = lower_case(word); name == "z" || name == "utc" || name == "gmt") {
    return absl::UTCTimeZone();
  }
  if (word.starts_with('+') || word.starts_with('-')) {
    absl::Time midnight;
    if (!absl::ParseTime("%Ez", word, &midnight, nullptr)) return std::nullopt;
    return absl::FixedTimeZone(-static_cast<int>(absl::ToUnixSeconds(midnight)));
  }
  // The name is that of a file.
  const bool is_name = std::isupper(static_cast<unsigned char>(word.front())) != 0 &&
                       word.find_first_of(".:") == std::string::npos;
  absl::TimeZone zone;
  return is_name && absl::LoadTimeZone(word, &zone) ? std::optional(zone) : std::nullopt;
}

// Also takes apart 2030-01-31T08:00+02:00 and 08:00Z, and joins "8 pm".
std::vector<std::string> split_time_words(std::string_view text) {
  std::vector<std::string> words;
  for (std::string word : split_list(text, ' ')) {
    if (word.size() > 1 && word.ends_with(',')) word.pop_back();
    if (word.size() > 11 && word[10] == 'T' && read_date(word.substr(0, 10))) {
      words.push_back(word.substr(0, 10));
      word.erase(0, 11);
    }
    const std::size_t zone = word.find_first_of("Z+-", word.find(':'));
    if (const std::string lower = lower_case(word);
        !words.empty() && (lower == "am" || lower == "pm")) {
      words.back() += lower;
    } else if (zone == std::string::npos) {
      words.push_back(word);
    } else {
      words.insert(words.end(), {word.substr(0, zone), word.substr(zone)});
    }
  }
  return words;
}

// False if the word is none of the parts, or one that has been given.
bool take_time_word(const std::string& typed_word, TypedTime& typed) {
  const std::string word = lower_case(typed_word);
  const auto fill = [](auto& part, const auto& value) {
    if (part || !value) return false;
    part = value;
    return true;
  };
  if (word == "at" || word == "on") return true;
  if (word == "next") return typed.skips_today = true;
  if (!typed.date && !typed.days_from_today && !typed.weekday) {
    if (word == "today" || word == "tomorrow") {
      return fill(typed.days_from_today, std::optional(word == "today" ? 0 : 1));
    }
    if (fill(typed.weekday, read_weekday(word))) return true;
  }
  if (!typed.days_from_today && fill(typed.date, read_date(word))) return true;
  return fill(typed.second_of_day, read_time_of_day(word)) ||
         fill(typed.zone, read_zone(typed_word));
}

std::optional<absl::TimeZone> zone_typed_in(std::string_view text) {
  TypedTime typed;
  for (const std::string& word : split_time_words(text)) take_time_word(word, typed);
  return typed.says_when() ? typed.zone : std::nullopt;
}

Result<Time> resolve_time(const TypedTime& typed, Time now, Time base) {
  const absl::TimeZone zone = typed.zone.value_or(absl::LocalTimeZone());
  const auto on = [&](absl::CivilDay day) {
    return zone.At(absl::CivilSecond(day) + typed.second_of_day.value_or(0));
  };
  const auto is_on_weekday = [&](absl::CivilDay day) {
    return !typed.weekday || absl::GetWeekday(day) == *typed.weekday;
  };
  absl::CivilDay day =
      typed.date.value_or(absl::ToCivilDay(to_absl(now), zone) + typed.days_from_today.value_or(0));
  if (!typed.date && !typed.days_from_today) {
    day = std::max(absl::ToCivilDay(to_absl(base), zone), day + (typed.skips_today ? 1 : 0));
    while (!is_on_weekday(day) || on(day).pre <= to_absl(base)) ++day;
  }
  if (!is_on_weekday(day)) {
    return invalid("{} is another day of the week; correct one of the two",
                   absl::FormatCivilTime(day));
  }
  // Where the day itself begins with the change, it begins at the change.
  const bool is_skipped = on(day).kind == absl::TimeZone::TimeInfo::SKIPPED;
  if (is_skipped && typed.second_of_day) {
    return invalid("the clocks skip that time on {}; give another", absl::FormatCivilTime(day));
  }
  return Time(Duration(absl::ToUnixMillis(is_skipped ? on(day).trans : on(day).pre)));
}

// As in 2h, +2h or "2 hours".
std::optional<Duration> read_span(std::span<const std::string> words) {
  constexpr std::array<std::string_view, 4> units{"seconds", "minutes", "hours", "days"};
  std::string text;
  for (const std::string& word : words) {
    const auto is_meant = [&](std::string_view unit) { return unit.starts_with(word); };
    text += std::ranges::any_of(units, is_meant) ? word.substr(0, 1) : word;
  }
  const Result<Duration> span = parse_duration(text.substr(text.starts_with('+') ? 1 : 0));
  const bool is_fit = span && *span >= Duration(0) && *span < std::chrono::years(100);
  return is_fit ? std::optional(*span) : std::nullopt;
}

}  // namespace

Result<Time> read_future_time(std::string_view text, Time now, Time base,
                              std::string_view base_text) {
  if (const std::optional<Time> exact = parse_time(text)) return *exact;
  const std::vector<std::string> lower = split_list(lower_case(text), ' ');
  if (lower == std::vector<std::string>{"now"}) return now;
  const bool is_from_now = !lower.empty() && lower.front() == "in";
  if (const auto span = read_span(std::span(lower).subspan(is_from_now ? 1 : 0))) {
    return (is_from_now ? now : base) + *span;
  }

  TypedTime typed;
  const bool is_read = std::ranges::all_of(
      split_time_words(text), [&](const std::string& word) { return take_time_word(word, typed); });
  if (is_read && typed.says_when() && (typed.weekday || !typed.skips_today)) {
    if (!typed.zone && !base_text.empty()) typed.zone = zone_typed_in(base_text);
    return resolve_time(typed, now, base);
  }
  return invalid(
      "cannot read {} as a time; write it like 2h, 18:00, 'tomorrow 8am', 'tuesday 08:00' or "
      "'2030-01-31 08:00 Europe/Paris'",
      spec::quote(text));
}

std::string local_time_text(Time time) {
  const bool has_seconds = time.time_since_epoch() % std::chrono::minutes(1) != Duration(0);
  return absl::FormatTime(has_seconds ? "%a %Y-%m-%d %H:%M:%S %Z" : "%a %Y-%m-%d %H:%M %Z",
                          to_absl(time), absl::LocalTimeZone());
}

}  // namespace berth::cli
