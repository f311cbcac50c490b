#pragma once

#include "scheduler/reports/node_figures.h"

// Finding nodes, and summing them by pool or by topology domain.

namespace berth::scheduler {

[[nodiscard]] bool advance_survey(const SurveyParts& parts, NodeSurvey& survey);

}  // namespace berth::scheduler
