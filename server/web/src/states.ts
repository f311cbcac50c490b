import type { Job, Run } from "./api/jobs";

/** In the order of a job's life. */
export const JOB_STATES = [
  "queued",
  "leased",
  "pending",
  "running",
  "succeeded",
  "failed",
  "preempted",
  "cancelled",
  "rejected",
];

// By the numbers of api.JobState and api.JobRunState.
const JOB_STATE_NAMES =
  "queued pending running succeeded failed unknown submitted leased preempted cancelled rejected";
const RUN_STATE_NAMES =
  "unknown leased pending running succeeded failed preempted cancelled lost returned";

export const jobState = (job: Job): string =>
  JOB_STATE_NAMES.split(" ")[job.state ?? 0] ?? "unknown";

export const runState = (run: Run): string =>
  RUN_STATE_NAMES.split(" ")[run.state ?? 0] ?? "unknown";

export const isLive = (job: Job): boolean => JOB_STATES.slice(0, 4).includes(jobState(job));
