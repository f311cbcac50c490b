// libFuzzer's entry point. $BERTH_FUZZ_TARGET chooses the target.

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "fuzz/targets.h"
#include "model/error.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using berth::fuzz::Target;
  static const Target target = [] {
    const char* const name = std::getenv("BERTH_FUZZ_TARGET");
    BERTH_CHECK(name != nullptr);
    const auto all = berth::fuzz::targets();
    const auto found = std::ranges::find(all, name, &Target::name);
    BERTH_CHECK(found != all.end());
    return *found;
  }();
  target.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
