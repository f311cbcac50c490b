#include "spec/documents/skipped_keys.h"

#include "model/text.h"

namespace berth::spec {

std::string describe_unknown_key(std::string_view key, std::span<const std::string> known) {
  const std::optional<std::string> meant = nearest(key, known);
  return meant ? fmt::format("unknown key; did you mean {}?", *meant) : "unknown key";
}

bool SkippedKeys::counted(Value value, const std::string* known, std::string_view text) {
  constexpr std::size_t most_findings = 50;
  for (Finding& finding : findings_) {
    if (finding.first.key() == value.key() && finding.known == known &&
        (known != nullptr || finding.text == text)) {
      ++finding.count;
      return true;
    }
  }
  if (findings_.size() < most_findings) return false;
  ++unlisted_;
  return true;
}

void SkippedKeys::add(Value unknown, std::span<const std::string> known) {
  if (counted(unknown, known.data(), {})) return;
  findings_.push_back({unknown, known.data(), describe_unknown_key(unknown.key(), known)});
}

void SkippedKeys::remark(Value value, std::string_view text) {
  if (!counted(value, nullptr, text)) findings_.push_back({value, nullptr, std::string(text)});
}

void SkippedKeys::append_to(std::vector<std::string>& lines) const {
  for (const Finding& finding : findings_) {
    lines.push_back(finding.first.describe(finding.text));
    if (finding.count > 1) lines.back() += fmt::format(" (and {} more like it)", finding.count - 1);
  }
  if (unlisted_ > 0) lines.push_back(fmt::format("{} more are not listed", unlisted_));
}

}  // namespace berth::spec
