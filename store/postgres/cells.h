#pragma once

#include <functional>
#include <string_view>
#include <vector>

namespace berth::store {

// One row. A NULL has a null `data()`.
using Cells = std::vector<std::string_view>;
using CellReader = std::function<void(const Cells&)>;

}  // namespace berth::store
