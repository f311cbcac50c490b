#pragma once

#include <filesystem>

#include "model/error.h"
#include "model/time.h"
#include "os/descriptor.h"

namespace berth::cli {

// An open folder that nobody else can lock until this descriptor, and every copy of it that a
// child has inherited, is closed. A process that is killed leaves no lock behind.
class FolderLock {
 public:
  // Fails with already_exists if another holds the folder for all of `patience`.
  [[nodiscard]] static Result<FolderLock> take(const std::filesystem::path& folder,
                                               Duration patience);

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

 private:
  explicit FolderLock(int descriptor) : descriptor_(descriptor) {}

  os::Descriptor descriptor_;
};

// Makes a folder for its owner alone, and its parents as usual. One that exists is left as it is.
[[nodiscard]] Status make_private_folder(const std::filesystem::path& folder);

}  // namespace berth::cli
