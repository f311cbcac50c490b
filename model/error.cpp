#include "model/error.h"

#include <cstdio>
#include <cstdlib>

namespace berth {

void broken_invariant(std::string_view condition, std::string_view file, int line) {
  fmt::print(stderr, "berth: bug: {} does not hold at {}:{}; please report it\n", condition, file,
             line);
  std::abort();
}

}  // namespace berth
