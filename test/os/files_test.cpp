#include "os/files.h"

#include <cstdlib>

#include "support/catch.h"

namespace berth::os {

TEST_CASE("Files are replaced whole, through links, and read within a limit") {
  namespace fs = std::filesystem;
  std::string made = (fs::temp_directory_path() / "berth-files-XXXXXX").string();
  REQUIRE(::mkdtemp(made.data()) != nullptr);
  const fs::path folder = made;

  REQUIRE(write_file(folder / "secret", "old", owner_only).has_value());
  fs::create_symlink(folder / "secret", folder / "link");
  REQUIRE(write_file(folder / "link", "new text", owner_only).has_value());

  CHECK(fs::is_symlink(folder / "link"));
  CHECK(fs::status(folder / "secret").permissions() == owner_only);
  CHECK(std::distance(fs::directory_iterator(folder), {}) == 2);
  CHECK(read_file(folder / "secret", 8).value() == "new text");
  CHECK(read_file(folder / "secret", 7).error().code == ErrorCode::resource_exhausted);
  CHECK(read_file("/dev/zero", 100'000).error().code == ErrorCode::resource_exhausted);
  CHECK(read_file(folder / "absent").error().code == ErrorCode::not_found);
  CHECK_THAT(read_file(folder).error().message, ContainsSubstring(made));
  CHECK_THAT(write_file(folder / "absent/file", "").error().message,
             ContainsSubstring("cannot write"));
  fs::remove_all(folder);
}

}  // namespace berth::os
