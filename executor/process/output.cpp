#include "executor/process/output.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "model/text.h"
#include "os/files.h"
#include "spec/wire/log_tail.h"

namespace berth::executor {
namespace {

// Holds the longest line, and fits a reply.
constexpr std::size_t output_part_bytes = max_log_line_bytes + (64 << 10);

std::set<std::uint64_t> output_files(const std::filesystem::path& folder) {
  std::set<std::uint64_t> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (const auto number = to_number<std::uint64_t>(name)) names.insert(*number);
  }
  return names;
}

std::uint64_t count_output_lines(const std::filesystem::path& folder) {
  const std::set<std::uint64_t> files = output_files(folder);
  if (files.empty()) return 0;
  const std::uint64_t last = *files.rbegin();
  return last + count_lines(os::read_file(folder / std::to_string(last)).value_or(""));
}

std::filesystem::path unfinished_path(const std::filesystem::path& folder, std::uint64_t line) {
  return folder / fmt::format("unfinished-{}", line);
}

std::string read_output_part(const os::Descriptor& file, std::size_t offset, std::size_t& size) {
  struct stat status{};
  if (!file.is_open() || ::fstat(file.get(), &status) != 0) return {};
  size = static_cast<std::size_t>(status.st_size);
  if (size <= offset) return {};

  std::string part(std::min(size - offset, output_part_bytes), '\0');
  const ssize_t count = ::pread(file.get(), part.data(), part.size(), static_cast<off_t>(offset));
  part.resize(std::max<ssize_t>(count, 0));
  return part;
}

}  // namespace

void OutputWriter::write(std::string_view piece, Time now) {
  append(stamper_.add(piece, now));
  show_unfinished(now);
}

v1::LogText OutputWriter::finish(Time now) {
  append(stamper_.finish(now));
  spec::pack_tail(tail_);
  return tail_;
}

void OutputWriter::append(std::string_view lines) {
  if (lines.empty()) return;
  if (!file_.is_open() || file_bytes_ >= limits_.file_bytes) begin_file();
  if (::write(file_.get(), lines.data(), lines.size()) == std::ssize(lines)) {
    file_bytes_ += lines.size();
  } else {
    // The next file's name will show how many lines are missing.
    [[maybe_unused]] const int cut = ::ftruncate(file_.get(), static_cast<off_t>(file_bytes_));
    file_ = os::Descriptor();
  }
  if (std::exchange(unfinished_bytes_, 0) > 0) {
    unfinished_file_ = os::Descriptor();
    ::unlink(unfinished_path(folder_, lines_).c_str());
  }
  lines_ += count_lines(lines);
  tail_.mutable_lines()->append(lines);
  spec::bound_growing_tail(tail_);
}

void OutputWriter::show_unfinished(Time now) {
  const std::string_view added = stamper_.unfinished().substr(unfinished_bytes_);
  if (added.empty()) return;
  std::string text;
  if (unfinished_bytes_ == 0) {
    const std::filesystem::path path = unfinished_path(folder_, lines_);
    unfinished_file_ = os::Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    text = format_time(now) + ' ';
  }
  text += added;
  unfinished_bytes_ += added.size();
  // What came after a hole would not be the start of the line.
  if (::write(unfinished_file_.get(), text.data(), text.size()) != std::ssize(text)) {
    unfinished_file_ = os::Descriptor();
  }
}

void OutputWriter::begin_file() {
  std::error_code ignored;
  for (auto files = output_files(folder_); files.size() >= limits_.files;) {
    std::filesystem::remove(folder_ / std::to_string(*files.begin()), ignored);
    files.erase(files.begin());
  }
  const std::filesystem::path path = folder_ / std::to_string(lines_);
  file_ = os::Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  file_bytes_ = 0;
}

OutputReader::OutputReader(std::filesystem::path folder, const v1::LogOrder& order)
    : folder_(std::move(folder)),
      filter_(order, order.tail_lines() > 0 ? count_output_lines(folder_) : 0) {}

std::optional<v1::LogText> OutputReader::next(bool is_complete) {
  while (!filter_.is_full()) {
    // Looked for before reading: once a later file exists, this one grows no more.
    const std::optional<std::uint64_t> later = next_file();
    const std::string lines = read_lines(is_complete && !later);
    if (!lines.empty() || later) unfinished_offset_ = 0;
    if (!lines.empty()) return filter_.pass(lines);
    if (!later) return read_unfinished();
    file_ =
        os::Descriptor(::open((folder_ / std::to_string(*later)).c_str(), O_RDONLY | O_CLOEXEC));
    file_name_ = later;
    offset_ = 0;
    filter_.skip_to(*later);
  }
  return std::nullopt;
}

std::string OutputReader::read_lines(bool take_unfinished) {
  std::size_t size = 0;
  std::string lines = read_output_part(file_, offset_, size);
  if (!take_unfinished || offset_ + lines.size() < size) lines.resize(lines.rfind('\n') + 1);
  offset_ += lines.size();
  return lines;
}

std::optional<v1::LogText> OutputReader::read_unfinished() {
  const std::filesystem::path path = unfinished_path(folder_, filter_.next_line());
  const os::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::size_t size = 0;
  v1::LogText text;
  text.set_unfinished(read_output_part(file, unfinished_offset_, size));
  if (text.unfinished().empty()) return std::nullopt;
  text.set_unfinished_offset(unfinished_offset_);
  unfinished_offset_ += text.unfinished().size();
  return text;
}

std::optional<std::uint64_t> OutputReader::next_file() const {
  const std::set<std::uint64_t> files = output_files(folder_);
  const auto later = file_name_ ? files.upper_bound(*file_name_) : files.begin();
  if (later == files.end()) return std::nullopt;
  return *later;
}

}  // namespace berth::executor
