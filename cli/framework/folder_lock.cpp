#include "cli/framework/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <thread>

namespace berth::cli {
namespace {

tl::unexpected<Error> folder_failure(std::string_view verb, const std::filesystem::path& folder,
                                     int number) {
  return fail(ErrorCode::failed_precondition, "cannot {} the folder {}: {}", verb, folder.string(),
              std::generic_category().message(number));
}

}  // namespace

Result<FolderLock> FolderLock::take(const std::filesystem::path& folder, Duration patience) {
  FolderLock lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (lock.descriptor() < 0) return folder_failure("open", folder, errno);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (::flock(lock.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return folder_failure("lock", folder, errno);
    if (std::chrono::steady_clock::now() >= deadline) {
      return fail(ErrorCode::already_exists, "another process is using {}", folder.string());
    }
    std::this_thread::sleep_for(Duration(20));
  }
  return lock;
}

Status make_private_folder(const std::filesystem::path& folder) {
  std::error_code problem;
  if (std::filesystem::create_directories(folder, problem)) {
    std::filesystem::permissions(folder, std::filesystem::perms::owner_all, problem);
  }
  if (problem) return folder_failure("create", folder, problem.value());
  return {};
}

}  // namespace berth::cli
