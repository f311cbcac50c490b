#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "os/replaceable.h"
#include "server/auth/gate.h"
#include "server/core/commit_loop.h"
#include "server/metrics/samples.h"
#include "server/reloading/config_source.h"

namespace berth::server {

// Puts new versions of the configuration file into effect, one at a time and each at one instant.
class Reloader {
 public:
  Reloader(ConfigSource source, const spec::Config& config,
           os::Replaceable<const spec::Config>& live, CommitLoop& loop, Gate& gate);

  // For one thread, every now and then. It reloads if it `is_asked`, or once the file has changed
  // and then stayed the same for a moment. It does not wait for the commit loop.
  void look(bool is_asked);

  // For any thread.
  void report(Samples& samples) const;

 private:
  struct Standing {
    bool has_succeeded = true;
    Time succeeded_at;
    std::size_t keys_needing_restart = 0;
    std::uint64_t changes = 0;
  };

  [[nodiscard]] Result<std::string> read_text() const;
  [[nodiscard]] bool has_settled_on_change(const std::string& text);
  [[nodiscard]] Status reload(std::string text);
  void conclude(const spec::ConfigChange& change);
  void refuse(const Error& error);

  const std::filesystem::path path_;
  const std::function<void(spec::Config&)> complete_;
  os::Replaceable<const spec::Config>& live_;
  CommitLoop& loop_;
  Gate& gate_;

  // Only `look` uses these.
  spec::ConfigVersion in_effect_;
  std::string judged_text_;
  std::string seen_text_;
  std::chrono::steady_clock::time_point seen_since_;
  bool is_asked_ = false;

  std::atomic<bool> is_under_way_ = false;
  mutable std::mutex mutex_;
  Standing standing_;
};

}  // namespace berth::server
