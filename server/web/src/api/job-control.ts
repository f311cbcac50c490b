// Acting on jobs.

import { call } from "./http";
import { type Job, type JobFilter, JOBS } from "./jobs";

export type ActionName = "cancel" | "hold" | "release" | "move_to_front" | "rerun";

export interface TargetPage {
  queues?: { queue: string; jobIds?: string[]; gangs?: { jobIds: string[] }[] }[];
  nextPageToken?: string;
  matching?: number;
  forbidden?: number;
  tasksToCome?: number;
  hasDependants?: boolean;
}

export const findTargets = (
  filter: JobFilter,
  action: ActionName,
  pageToken: string,
): Promise<TargetPage> => call(`${JOBS}/targets`, { body: { filter, action, pageToken } });

/** Gives how many of the jobs it covered. */
export async function actOnJobs(order: {
  queue: string;
  action: ActionName;
  jobIds: string[];
  reason?: string;
}): Promise<number> {
  return (await call<{ jobs?: number }>(`${JOBS}/act`, { body: order })).jobs ?? 0;
}

export interface Rerun {
  id: string;
  /** Set for an array. */
  tasks?: number;
  isDependant?: boolean;
}

export async function rerunJobs(order: {
  jobIds: string[];
  withDependants: boolean;
  ignoreDependencies: boolean;
  /** A call that is repeated with the same key makes no more jobs. */
  key: string;
}): Promise<Rerun[]> {
  return (await call<{ reruns: Rerun[] }>(`${JOBS}/rerun`, { body: order })).reruns;
}

export async function reprioritizeJob(job: Job, newPriority: number): Promise<void> {
  type Reply = { reprioritizationResults?: Record<string, string> };
  const body = { queue: job.queue, jobSetId: job.jobSet, jobIds: [job.jobId], newPriority };
  const reply = await call<Reply>("/v1/job/reprioritize", { body });
  const refusal = reply.reprioritizationResults?.[job.jobId];
  if (refusal) throw new Error(refusal);
}
