#include "cli/framework/log_options.h"

#include <algorithm>

namespace berth::cli {

void add_log_options(Command& command, LogOptions& options) {
  static const std::vector<std::string> levels{"debug", "info", "warning", "error"};
  command
      .custom("--log-level", "The least that is logged",
              [&options](const std::string& level) {
                options.level =
                    static_cast<log::Level>(std::ranges::find(levels, level) - levels.begin());
                return Status();
              })
      .one_of(levels)
      .by_default(levels[static_cast<std::size_t>(options.level)])
      .environment("BERTH_LOG_LEVEL");
  command
      .custom("--log-format", "How log lines on standard error look",
              [&options](const std::string& format) {
                options.format = format == "json" ? log::Format::json : log::Format::text;
                return Status();
              })
      .one_of({"text", "json"})
      .environment("BERTH_LOG_FORMAT");
}

}  // namespace berth::cli
