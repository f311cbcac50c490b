#pragma once

#include "scheduler/reports/node_figures.h"

// How the clusters stand, for tables and metrics.

namespace berth::scheduler {

[[nodiscard]] bool advance_survey(const SurveyParts& parts, ClusterSurvey& survey, Time now);

}  // namespace berth::scheduler
