#pragma once

#include "berth/v1/maintenance.pb.h"
#include "model/error.h"
#include "model/maintenance.h"

namespace berth::spec {

// Judges only the scope's form, not whether its places exist.
[[nodiscard]] Status check_scope(const v1::Scope& scope);

// Requires a name and a start.
[[nodiscard]] Result<MaintenanceWindow> to_window(const v1::Window& window);

// Time::max() if it has none.
[[nodiscard]] Time end_of(const v1::Window& window);

}  // namespace berth::spec
