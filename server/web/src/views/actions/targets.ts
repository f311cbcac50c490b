// Fixes which jobs an action covers, before it is confirmed. Jobs that match later are not in it.

import { type ActionName, findTargets } from "../../api/job-control";
import type { JobFilter } from "../../api/jobs";

/** A job, or a gang: what must not be split between calls. */
export interface Unit {
  queue: string;
  ids: string[];
}

export interface Targets {
  units: Unit[];
  jobs: number;
  gangs: number;
  /** The rest of `jobs` are only in the gangs of these. */
  matching: number;
  forbidden: number;
  tasksToCome: number;
  hasDependants: boolean;
}

export async function gatherTargets(
  filter: JobFilter,
  action: ActionName,
  signal: AbortSignal,
  onProgress: (jobs: number) => void,
): Promise<Targets> {
  const counts = { jobs: 0, gangs: 0, matching: 0, forbidden: 0, tasksToCome: 0 };
  const all: Targets = { ...counts, units: [], hasDependants: false };
  const gangs = new Set<string | undefined>();
  const add = (queue: string, ids: string[]): void => {
    all.units.push({ queue, ids });
    all.jobs += ids.length;
  };
  for (let token: string | undefined = ""; token !== undefined && !signal.aborted;) {
    const page = await findTargets(filter, action, token);
    for (const { queue, jobIds = [], gangs: found = [] } of page.queues ?? []) {
      for (const id of jobIds) add(queue, [id]);
      for (const gang of found) {
        if (!gangs.has(gang.jobIds[0])) add(queue, gang.jobIds);
        gangs.add(gang.jobIds[0]);
      }
    }
    all.matching += page.matching ?? 0;
    all.forbidden += page.forbidden ?? 0;
    all.tasksToCome += page.tasksToCome ?? 0;
    all.hasDependants ||= page.hasDependants ?? false;
    onProgress(all.jobs);
    token = page.nextPageToken;
  }
  return { ...all, gangs: gangs.size };
}
