#include "model/job_array.h"

#include <algorithm>

#include "model/text.h"

namespace berth {
namespace {

// Kubernetes's limit on a completion index.
constexpr std::uint32_t highest_array_index = INT32_MAX;

// Takes what follows `mark` off the end of `text`.
std::optional<std::string_view> cut_after(std::string_view& text, char mark) {
  const std::size_t place = text.find(mark);
  if (place == std::string_view::npos) return std::nullopt;
  return trimmed(std::exchange(text, trimmed(text.substr(0, place))).substr(place + 1));
}

std::string shown(std::string_view text) { return printable(clean_text(text, 60)); }

}  // namespace

Result<ArrayIndices::Range> ArrayIndices::parse_range(std::string_view text) {
  std::string_view start = text;
  const auto step_text = cut_after(start, ':');
  const auto last_text = cut_after(start, '-');
  const auto first = to_number<std::uint64_t>(start);
  const auto last = last_text ? to_number<std::uint64_t>(*last_text) : first;
  const auto step = step_text ? to_number<std::uint32_t>(*step_text) : 1U;
  if (!first || !last || !step || (step_text && !last_text)) {
    return invalid("\"{}\" is no range of indices; write it as 7, 0-199 or 0-20:4", shown(text));
  }
  if (*last < *first) return invalid("{} runs backwards; write {}-{}", text, *last, *first);
  if (*step == 0) return invalid("{} has a step of 0; give 1 or more", text);
  if (*last > highest_array_index) {
    return invalid("{} is too high for an index; stay within {}", *last, highest_array_index);
  }
  return Range{static_cast<std::uint32_t>(*first), *step,
               static_cast<std::uint32_t>((*last - *first) / *step + 1)};
}

Result<ArrayIndices> ArrayIndices::parse(std::string_view text) {
  ArrayIndices indices;
  bool is_rising = true;
  for (const std::string& part : split_list(text)) {
    BERTH_ASSIGN(const Range range, parse_range(part));
    if (range.count > max_array_tasks - indices.size_) {
      return invalid("has more than {} tasks; split it into several arrays", max_array_tasks);
    }
    is_rising &= indices.ranges_.empty() || indices.ranges_.back().last() < range.first;
    indices.append(range);
  }
  if (indices.size_ == 0) return invalid("has no index; give a range such as 0-199");
  if (is_rising) return indices;

  std::vector<std::uint32_t> all(indices.size_);
  for (std::uint32_t ordinal = 0; ordinal < all.size(); ++ordinal)
    all[ordinal] = indices.at(ordinal);
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return of(all);
}

ArrayIndices ArrayIndices::of(std::span<const std::uint32_t> indices) {
  ArrayIndices result;
  while (!indices.empty()) {
    Range range{indices[0], indices.size() > 1 ? indices[1] - indices[0] : 1};
    while (range.count < indices.size() && indices[range.count] - range.last() == range.step) {
      ++range.count;
    }
    // 3,9 reads better than 3-9:6, and 9 may begin a longer range.
    if (range.count == 2 && range.step > 1) range = {range.first};
    result.append(range);
    indices = indices.subspan(range.count);
  }
  return result;
}

void ArrayIndices::append(Range range) {
  range.first_ordinal = std::exchange(size_, size_ + range.count);
  ranges_.push_back(range);
}

std::uint32_t ArrayIndices::at(std::uint32_t ordinal) const {
  const Range& range = *--std::ranges::upper_bound(ranges_, ordinal, {}, &Range::first_ordinal);
  return range.first + (ordinal - range.first_ordinal) * range.step;
}

std::optional<std::uint32_t> ArrayIndices::ordinal_of(std::uint32_t index) const {
  const auto range = std::ranges::lower_bound(ranges_, index, {}, &Range::last);
  if (range == ranges_.end() || index < range->first || (index - range->first) % range->step != 0) {
    return std::nullopt;
  }
  return range->first_ordinal + (index - range->first) / range->step;
}

std::string ArrayIndices::text() const {
  std::string text;
  for (const Range& range : ranges_) {
    text += fmt::format("{}{}", text.empty() ? "" : ",", range.first);
    if (range.count > 1) text += fmt::format("-{}", range.last());
    if (range.count > 1 && range.step > 1) text += fmt::format(":{}", range.step);
  }
  return text;
}

Result<ArrayShape> parse_array(std::string_view text) {
  ArrayShape shape;
  if (const auto limit = cut_after(text, '%')) {
    const auto throttle = to_number<std::uint32_t>(*limit);
    if (!throttle) {
      return invalid("\"%{}\" is no throttle; give the most tasks to run at once, as in 0-199%10",
                     shown(*limit));
    }
    shape.throttle = *throttle;
  }
  BERTH_ASSIGN(ArrayIndices indices, ArrayIndices::parse(text));
  shape.indices = std::make_shared<const ArrayIndices>(std::move(indices));
  return shape;
}

}  // namespace berth
