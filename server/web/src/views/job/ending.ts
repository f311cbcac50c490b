import type { Job } from "../../api/jobs";
import { withLocalTimes } from "../../format";
import { jobState } from "../../states";

/** Who ended the job, or why it ended. */
export function describeEnding(job: Job): string {
  if (jobState(job) !== "cancelled") return withLocalTimes(job.reason);
  const who = job.cancelledBy ? ` by ${job.cancelledBy}` : "";
  return `Cancelled${who}${job.reason ? `: ${job.reason}` : "."}`;
}
