#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "berth/v1/executors.pb.h"
#include "executor/log_lines.h"
#include "os/descriptor.h"

// A run's output on disk: lines with their times, in files that are each named by how many lines
// came before. Old files are removed, so a talkative job cannot fill the disk. A line that has no
// end so far, such as a progress bar, grows in a file of its own, which is named by its number.

namespace berth::executor {

struct OutputLimits {
  std::size_t file_bytes = std::size_t{16} << 20;
  std::size_t files = 4;
};

class OutputWriter {
 public:
  explicit OutputWriter(std::filesystem::path folder, OutputLimits limits = {})
      : folder_(std::move(folder)), limits_(limits) {}

  // Lines that the disk does not take are lost, and readers are told of the gap.
  void write(std::string_view piece, Time now);
  // Returns the end of the output, for the run's final report.
  [[nodiscard]] v1::LogText finish(Time now);

 private:
  void append(std::string_view lines);
  void begin_file();
  void show_unfinished(Time now);

  std::filesystem::path folder_;
  OutputLimits limits_;
  LineStamper stamper_;
  os::Descriptor file_;
  std::size_t file_bytes_ = 0;
  std::uint64_t lines_ = 0;
  v1::LogText tail_;
  os::Descriptor unfinished_file_;
  std::size_t unfinished_bytes_ = 0;
};

// Reads what an order asks for, while the writer may still be at work in another process.
class OutputReader {
 public:
  OutputReader(std::filesystem::path folder, const v1::LogOrder& order);

  // The next part, which is empty if the order wants none of its lines. Nothing once the reader
  // has caught up or met the order's limit. `is_complete` says that the writer has finished.
  [[nodiscard]] std::optional<v1::LogText> next(bool is_complete);
  [[nodiscard]] bool is_full() const { return filter_.is_full(); }

 private:
  [[nodiscard]] std::string read_lines(bool take_unfinished);
  [[nodiscard]] std::optional<std::uint64_t> next_file() const;
  [[nodiscard]] std::optional<v1::LogText> read_unfinished();

  std::filesystem::path folder_;
  LineFilter filter_;
  os::Descriptor file_;
  std::optional<std::uint64_t> file_name_;
  std::size_t offset_ = 0;
  std::size_t unfinished_offset_ = 0;
};

}  // namespace berth::executor
