import type { Job, Run } from "./api/jobs";

// In the order of a job's life.
const PLACED_STATES = ["leased", "pending", "running"];
export const LIVE_STATES = ["queued", ...PLACED_STATES];
export const FINAL_STATES = ["succeeded", "failed", "preempted", "cancelled", "rejected"];
export const JOB_STATES = [...LIVE_STATES, ...FINAL_STATES];

/** The list's field `state` for the jobs that hold room on a node. */
export const PLACED_FIELD = PLACED_STATES.join(",");

// By the numbers of api.JobState and api.JobRunState.
const JOB_STATE_NAMES =
  "queued pending running succeeded failed unknown submitted leased preempted cancelled rejected";
const RUN_STATE_NAMES =
  "unknown leased pending running succeeded failed preempted cancelled lost returned";

export const jobState = (job: Job): string =>
  JOB_STATE_NAMES.split(" ")[job.state ?? 0] ?? "unknown";

export const runState = (run: Run): string =>
  RUN_STATE_NAMES.split(" ")[run.state ?? 0] ?? "unknown";

export const isLive = (job: Job): boolean => LIVE_STATES.includes(jobState(job));
