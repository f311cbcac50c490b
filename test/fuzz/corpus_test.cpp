#include <filesystem>

#include "fuzz/targets.h"
#include "os/files.h"
#include "support/catch.h"

namespace berth::fuzz {

// A file named seed-* is valid. The others are inputs on which a fuzzer once found a fault.
TEST_CASE("Every parser keeps its promises on its corpus, whole and cut short") {
  const std::filesystem::path corpus = BERTH_SOURCE_DIR "/test/fuzz/corpus";
  for (const Target& target : targets()) {
    for (const auto& file : std::filesystem::directory_iterator(corpus / target.name)) {
      CAPTURE(file.path());
      const std::string input = os::read_file(file.path()).value();
      const bool taken = target.run(input);
      CHECK((taken || !file.path().filename().string().starts_with("seed-")));
      for (std::size_t size = 0; size < input.size(); ++size) target.run(input.substr(0, size));
    }
  }
}

}  // namespace berth::fuzz
