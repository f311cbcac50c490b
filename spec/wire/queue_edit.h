#pragma once

#include "berth/v1/queues.pb.h"
#include "model/error.h"

namespace berth::spec {

// `current` with the fields that the edit changes. Fails, naming the field, if somebody else has
// changed one of those differently. A list or a map counts as one field.
[[nodiscard]] Result<v1::QueueDefinition> apply_queue_edit(v1::QueueDefinition current,
                                                           v1::QueueEdit edit);

}  // namespace berth::spec
