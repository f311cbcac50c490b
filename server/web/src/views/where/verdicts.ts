// Sorts a file's jobs into those that would fare alike, the worst first.

import type { FileJob, Outcome, Trial } from "../../api/where";

export const FATES = {
  rejected: { tone: "bad", words: "would be rejected" },
  cancelled: { tone: "bad", words: "would not run" },
  waits: { tone: "warning", words: "would wait" },
  exists: { tone: "", words: "would be no new job" },
  fits: { tone: "good", words: "would fit" },
  starts: { tone: "good", words: "would start now" },
};

export type Fate = keyof typeof FATES;

export interface TriedJob extends FileJob {
  /** From 1, in the file. */
  number: number;
  outcome: Outcome;
}

/** Of a gang, or of jobs that differ only in their nodes and in whom they would preempt. */
export interface Verdict {
  fate: Fate;
  jobs: [TriedJob, ...TriedJob[]];
}

function fateOf({ outcome, hasOnlyPools }: TriedJob): Fate {
  if (outcome.exists) return "exists";
  if (outcome.assignment?.never) return "rejected";
  if (outcome.wouldStart) return "starts";
  if (outcome.reason?.startsWith("It would be cancelled")) return "cancelled";
  return hasOnlyPools && outcome.assignment?.pools ? "fits" : "waits";
}

export function verdictsOf({ jobs, outcomes }: Trial): Verdict[] {
  const alike = new Map<string, Verdict>();
  outcomes.forEach((outcome, index) => {
    const job = { ...jobs[index], number: index + 1, outcome };
    const fate = fateOf(job);
    const { pools, reasons = {} } = outcome.assignment ?? {};
    const refusals = Object.entries(reasons).sort();
    const key = JSON.stringify([
      [fate, job.queue, job.gangId],
      [outcome.pool, outcome.reason, pools, refusals],
    ]);
    const verdict = alike.get(key);
    if (verdict) verdict.jobs.push(job);
    else alike.set(key, { fate, jobs: [job] });
  });
  const order = Object.keys(FATES);
  return [...alike.values()].sort((a, b) => order.indexOf(a.fate) - order.indexOf(b.fate));
}
