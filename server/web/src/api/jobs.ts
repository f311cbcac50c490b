// Finding jobs, and asking about one.

import { call, hasStatus } from "./http";
import type { Quantities, Timestamp } from "./types";

/** Jobs by the name of their state. */
export type StateCounts = Record<string, number>;

export interface JobFilter {
  queue?: string;
  jobSet?: string;
  owner?: string;
  pool?: string;
  cluster?: string;
  node?: string;
  states?: string[];
  jobIds?: string[];
  arrayIds?: string[];
  gangIds?: string[];
  submittedFrom?: Timestamp;
  search?: string;
}

export interface Run {
  runId: string;
  state?: number;
  pool: string;
  cluster: string;
  node: string;
  leased?: Timestamp;
  pending?: Timestamp;
  started?: Timestamp;
  ended?: Timestamp;
  reason?: string;
  exitCode?: number;
}

export interface ArraySummary {
  indices: string;
  tasks: number;
  throttle?: number;
  byState?: StateCounts;
}

export interface Job {
  jobId: string;
  queue: string;
  jobSet: string;
  clientId?: string;
  owner?: string;
  state?: number;
  priority?: number;
  priorityClass?: string;
  namespace?: string;
  request?: Quantities;
  gangId?: string;
  name?: string;
  held?: boolean;
  arrayId?: string;
  arrayIndex?: number;
  /** In a list, set if the job stands for its whole array. */
  array?: ArraySummary;
  submitted: Timestamp;
  lastChange?: Timestamp;
  reason?: string;
  cancelledBy?: string;
  latestRun?: Run;
}

export interface JobGroup {
  name?: string;
  within?: string;
  byState: StateCounts;
  lastSubmitted?: Timestamp;
}

export interface JobSpec {
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  podSpec?: { containers?: { name: string }[]; initContainers?: { name: string }[] };
}

export interface JobDescription {
  job: Job;
  runs?: Run[];
  /** Absent if the caller may not watch the job's queue. */
  spec?: JobSpec;
}

export interface Explanation {
  summary?: string;
  pools?: { pool: string; code?: string; reason?: string }[];
}

export type Usage = Record<string, { requested?: number; mean?: number; peak?: number }>;

export const JOBS = "/berth/v1/jobs";

export const jobPath = (id: string): string => `${JOBS}/${encodeURIComponent(id)}`;

export const listJobs = (
  filter: JobFilter,
  page: { pageSize: number; pageToken?: string; foldArrays?: boolean },
): Promise<{ jobs?: Job[]; nextPageToken?: string }> =>
  call(`${JOBS}/list`, { body: { filter, ...page } });

export const countJobs = async (filter: JobFilter): Promise<StateCounts> =>
  (await call<{ byState?: StateCounts }>(`${JOBS}/count`, { body: filter })).byState ?? {};

export const groupJobs = (
  filter: JobFilter,
  by: string,
  pageSize: number,
  skip: number,
): Promise<{ groups?: JobGroup[]; totalGroups?: number }> =>
  call(`${JOBS}/group`, { body: { filter, by, pageSize, skip } });

/** Gives what anybody may see to a caller who may not see the spec. For an array, a task. */
export async function describeJob(id: string): Promise<JobDescription> {
  try {
    return await call(jobPath(id));
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    const job = (await listJobs({ jobIds: [id], arrayIds: [id] }, { pageSize: 1 })).jobs?.[0];
    if (!job) throw error;
    return { job, runs: job.latestRun && [job.latestRun] };
  }
}

export const explainJob = (id: string): Promise<Explanation> => call(`${jobPath(id)}/why`);

export async function getUsage(id: string): Promise<Usage> {
  type Reply = { jobs?: { resources?: Usage }[] };
  const reply = await call<Reply>(`${JOBS}/usage`, { body: { filter: { jobIds: [id] } } });
  return reply.jobs?.[0]?.resources ?? {};
}
