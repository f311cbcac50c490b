#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/framework/folder_lock.h"
#include "os/descriptor.h"
#include "os/subprocess.h"

namespace berth::cli {

// A Postgres that lives in one folder, listens only on a socket there, and ends when this process
// does, however that happens. Under root it runs as another user, since Postgres refuses root.
class PrivatePostgres {
 public:
  // Uses `parent`/postgres, which it creates if need be, and logs to `parent`/postgres.log. The
  // caller must have `parent` to itself. Returns once Postgres takes connections.
  [[nodiscard]] static Result<std::unique_ptr<PrivatePostgres>> start(
      const std::filesystem::path& parent);
  ~PrivatePostgres();

  // Valid in this process only.
  [[nodiscard]] std::string url() const;

  // Starts it again if it has died.
  [[nodiscard]] Status keep_running();

 private:
  explicit PrivatePostgres(const std::filesystem::path& parent);

  [[nodiscard]] Status create();
  [[nodiscard]] Status launch();
  [[nodiscard]] Result<os::Child> start_in(const FolderLock& folder,
                                           const std::vector<std::string>& words) const;
  [[nodiscard]] tl::unexpected<Error> failure(std::string_view what) const;

  std::filesystem::path folder_;
  std::filesystem::path log_;
  std::filesystem::path programs_;
  std::optional<os::Identity> account_;
  // Names the folder in `url`, as a socket's path may have at most 107 bytes.
  os::Descriptor socket_folder_;
  std::optional<os::Child> process_;
};

}  // namespace berth::cli
