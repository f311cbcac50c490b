#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "model/error.h"

namespace berth::os {

constexpr std::size_t max_file_bytes = std::size_t{1} << 30;

// The bytes of a file or a pipe; the path "-" is standard input. An error names the path, and its
// code is not_found if there is no such file.
[[nodiscard]] Result<std::string> read_file(const std::filesystem::path& path,
                                            std::size_t max_bytes = max_file_bytes);

// Replaces the file, or the one that it links to, so that a reader or a crash sees the old content
// or the new, never a part. The folder must exist. A device or a pipe is simply written to.
[[nodiscard]] Status write_file(const std::filesystem::path& path, std::string_view content,
                                std::filesystem::perms permissions = std::filesystem::perms{0644});

// For files that hold secrets.
constexpr std::filesystem::perms owner_only{0600};

// How messages name a path that `read_file` takes.
[[nodiscard]] std::string display_name(const std::filesystem::path& path);

}  // namespace berth::os
