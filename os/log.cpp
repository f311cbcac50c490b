#include "os/log.h"

#include <array>
#include <atomic>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <nlohmann/json.hpp>

#include "model/text.h"
#include "os/clock.h"

namespace berth::log {
namespace {

std::atomic<Level> least_level{Level::info};
std::atomic<Format> line_format{Format::text};

constexpr std::array<std::string_view, 4> level_names{"debug", "info", "warning", "error"};

spdlog::logger& sink() {
  // Never destroyed: threads may log while the program exits.
  static auto* logger = [] {
    auto* made = new spdlog::logger("berth", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%v");
    return made;
  }();
  return *logger;
}

std::string json_line(std::string_view level, std::string_view message, Fields fields) {
  nlohmann::ordered_json line{
      {"time", format_time(os::now())}, {"level", level}, {"message", message}};
  for (const Field& field : fields) line[std::string(field.name)] = clean_text(field.value);
  return line.dump();
}

std::string text_line(std::string_view level, std::string_view message, Fields fields) {
  std::string line = fmt::format("{} {:7} {}", format_time(os::now()), level, message);
  for (const Field& field : fields) {
    const std::string value = printable(clean_text(field.value));
    const bool bare = !value.empty() && value.find_first_of(" \"=") == std::string::npos;
    line += fmt::format(" {}={}", field.name, bare ? value : nlohmann::json(value).dump());
  }
  return line;
}

void write_line(Level level, std::string_view message, Fields fields) {
  if (level < least_level) return;
  const std::string_view name = level_names.at(static_cast<std::size_t>(level));
  sink().info("{}", line_format == Format::json ? json_line(name, message, fields)
                                                : text_line(name, message, fields));
}

}  // namespace

void configure(Level least, Format format) {
  least_level = least;
  line_format = format;
}

void debug(std::string_view message, Fields fields) { write_line(Level::debug, message, fields); }
void info(std::string_view message, Fields fields) { write_line(Level::info, message, fields); }
void warning(std::string_view message, Fields fields) {
  write_line(Level::warning, message, fields);
}
void error(std::string_view message, Fields fields) { write_line(Level::error, message, fields); }

}  // namespace berth::log
