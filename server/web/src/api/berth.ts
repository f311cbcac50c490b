// One function for each method that the page uses.

import { call, hasStatus, stream } from "./http";
import type * as Wire from "./types";

const V1 = "/berth/v1";

const post = <Reply>(path: string, body: unknown): Promise<Reply> => call(path, { body });
const jobPath = (id: string): string => `${V1}/jobs/${encodeURIComponent(id)}`;
const query = (fields: Record<string, string>): string => new URLSearchParams(fields).toString();

export const getWaysToSignIn = (): Promise<Wire.WaysToSignIn> => call("/ui/files/sign-in.json");

export const getCaller = (authorization?: string): Promise<Wire.Caller> =>
  call(`${V1}/caller`, { authorization });

export const listPools = async (): Promise<Wire.Pool[]> =>
  (await call<{ pools?: Wire.Pool[] }>(`${V1}/pools`)).pools ?? [];

export const listQueues = async (): Promise<Wire.Queue[]> =>
  (await call<{ queues?: Wire.Queue[] }>(`${V1}/queues`)).queues ?? [];

export const listClusters = async (): Promise<Wire.Cluster[]> =>
  (await call<{ clusters?: Wire.Cluster[] }>(`${V1}/clusters`)).clusters ?? [];

export const listNodes = (
  cluster: string,
  pool: string,
  pageToken: string,
): Promise<{ nodes?: Wire.ClusterNode[]; nextPageToken?: string }> =>
  call(`${V1}/nodes?${query({ cluster, pool, pageToken })}`);

export const listJobs = (
  filter: Wire.JobFilter,
  pageSize: number,
  pageToken = "",
): Promise<{ jobs?: Wire.Job[]; nextPageToken?: string }> =>
  post(`${V1}/jobs/list`, { filter, pageSize, pageToken });

export const countJobs = async (filter: Wire.JobFilter): Promise<Wire.StateCounts> =>
  (await post<{ byState?: Wire.StateCounts }>(`${V1}/jobs/count`, filter)).byState ?? {};

export const groupJobs = (
  filter: Wire.JobFilter,
  by: string,
  pageSize: number,
  skip: number,
): Promise<{ groups?: Wire.JobGroup[]; totalGroups?: number }> =>
  post(`${V1}/jobs/group`, { filter, by, pageSize, skip });

/** Gives what anybody may see to a caller who may not see the spec. */
export async function describeJob(id: string): Promise<Wire.JobDescription> {
  try {
    return await call(jobPath(id));
  } catch (error) {
    const job = hasStatus(error, 403) && (await listJobs({ jobIds: [id] }, 1)).jobs?.[0];
    if (!job) throw error;
    return { job, runs: job.latestRun && [job.latestRun] };
  }
}

export const explainJob = (id: string): Promise<Wire.Explanation> => call(`${jobPath(id)}/why`);

export async function getUsage(id: string): Promise<Wire.Usage> {
  type Reply = { jobs?: { resources?: Wire.Usage }[] };
  const reply = await post<Reply>(`${V1}/jobs/usage`, { filter: { jobIds: [id] } });
  return reply.jobs?.[0]?.resources ?? {};
}

export const followLogs = (
  id: string,
  part: { runId: string; container: string; tailLines: string },
  signal: AbortSignal,
): AsyncGenerator<{ text?: string; truncated?: boolean; lacksEnd?: boolean }> =>
  stream(`${jobPath(id)}/logs?${query({ ...part, follow: "true" })}`, signal);

const naming = (job: Wire.Job): object => ({
  queue: job.queue,
  jobSetId: job.jobSet,
  jobIds: [job.jobId],
});

export async function cancelJob(job: Wire.Job, reason: string): Promise<void> {
  await post("/v1/job/cancel", { ...naming(job), reason });
}

export async function reprioritizeJob(job: Wire.Job, newPriority: number): Promise<void> {
  type Reply = { reprioritizationResults?: Record<string, string> };
  const reply = await post<Reply>("/v1/job/reprioritize", { ...naming(job), newPriority });
  const refusal = reply.reprioritizationResults?.[job.jobId];
  if (refusal) throw new Error(refusal);
}

export const readJobFile = (
  text: string,
): Promise<{ requests: Wire.SubmitRequest[]; warnings?: string[] }> =>
  post(`${V1}/jobs/read-file`, { text });

export async function assignPools(request: Wire.SubmitRequest): Promise<Wire.PoolAssignment[]> {
  const body = { queue: request.queue, jobs: request.jobRequestItems };
  return (await post<{ assignments: Wire.PoolAssignment[] }>(`${V1}/pools/assign`, body))
    .assignments;
}

export const dryRun = async (request: Wire.SubmitRequest): Promise<Wire.DryRunOutcome[]> =>
  (await post<{ outcomes: Wire.DryRunOutcome[] }>(`${V1}/jobs/dry-run`, request)).outcomes;
