#pragma once

#include "scheduler/reports/node_figures.h"

// Which nodes and runs a window, a cordon or a drain concerns.

namespace berth::scheduler {

[[nodiscard]] bool advance_survey(const SurveyParts& parts, WindowSurvey& survey);
[[nodiscard]] bool advance_survey(const SurveyParts& parts, PlaceSurvey& survey);
// By id, with their whole gangs. Empty if there is no such window.
[[nodiscard]] std::vector<JobInTheWay> list_jobs_in_the_way(const jobdb::JobDb& jobs,
                                                            const Capacity& capacity,
                                                            const Runs& runs,
                                                            std::string_view window_name);

}  // namespace berth::scheduler
