#include "os/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "model/text.h"
#include "os/descriptor.h"

namespace berth::os {
namespace {

tl::unexpected<Error> file_error(std::string_view verb, const std::filesystem::path& path) {
  const int cause = errno;
  const ErrorCode code = cause == ENOENT   ? ErrorCode::not_found
                         : cause == EACCES ? ErrorCode::permission_denied
                                           : ErrorCode::failed_precondition;
  return fail(code, "cannot {} {}: {}", verb, display_name(path),
              std::generic_category().message(cause));
}

bool write_whole_content(int descriptor, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = ::write(descriptor, content.data(), content.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) content.remove_prefix(written);
  }
  return true;
}

}  // namespace

std::string display_name(const std::filesystem::path& path) {
  return path == "-" ? "standard input" : printable(path.string());
}

Result<std::string> read_file(const std::filesystem::path& path, std::size_t max_bytes) {
  const Descriptor file(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file.is_open() || ::fstat(file.get(), &status) != 0) return file_error("read", path);

  // A pipe has no size, so the buffer grows until the end or the limit is met.
  std::size_t size = status.st_size;
  std::string content;
  if (size <= max_bytes) {
    content.resize(size + 1);
    size = 0;
  }
  while (size <= max_bytes) {
    if (size == content.size()) content.resize(std::min(size * 2 + 65'536, max_bytes + 1));
    const ssize_t count = ::read(file.get(), content.data() + size, content.size() - size);
    if (count < 0 && errno != EINTR) return file_error("read", path);
    if (count > 0) size += count;
    if (count == 0) {
      content.resize(size);
      return content;
    }
  }
  return fail(ErrorCode::resource_exhausted, "{} is larger than the limit of {} bytes; split it",
              display_name(path), max_bytes);
}

Status write_file(const std::filesystem::path& path, std::string_view content,
                  std::filesystem::perms permissions) {
  std::error_code ignored;
  if (std::filesystem::is_other(path, ignored)) {
    const Descriptor device(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (device.is_open() && write_whole_content(device.get(), content)) return {};
    return file_error("write", path);
  }

  std::filesystem::path target = std::filesystem::canonical(path, ignored);
  if (target.empty()) target = path;
  std::string draft = target.string() + ".XXXXXX";
  const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file.is_open()) return file_error("write", path);
  if (::fchmod(file.get(), static_cast<mode_t>(permissions)) != 0 ||
      !write_whole_content(file.get(), content) || ::fsync(file.get()) != 0 ||
      ::rename(draft.c_str(), target.c_str()) != 0) {
    auto error = file_error("write", path);
    ::unlink(draft.c_str());
    return error;
  }

  // The rename itself lasts only once the folder is synced, which not every file system can do.
  const std::filesystem::path parent = target.has_parent_path() ? target.parent_path() : ".";
  const Descriptor folder(::open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.is_open()) ::fsync(folder.get());
  return {};
}

}  // namespace berth::os
