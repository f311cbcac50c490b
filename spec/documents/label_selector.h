#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/constraints.h"
#include "model/error.h"

// Label selectors as kubectl takes them: rack=a,zone!=b,model in (x,y),gpu,!spot.

namespace berth::spec {

// Never gives an empty list, which would select everything.
[[nodiscard]] Result<std::vector<Expression>> parse_selector(std::string_view text);
[[nodiscard]] std::string format_selector(std::span<const Expression> selector);
[[nodiscard]] bool selects(std::span<const Expression> selector, const Labels& labels);

}  // namespace berth::spec
