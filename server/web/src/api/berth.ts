// One function for each method that the page uses.

import { call, stream } from "./http";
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

export const followLogs = (
  id: string,
  part: { runId: string; container: string; tailLines: string },
  signal: AbortSignal,
): AsyncGenerator<{ text?: string; truncated?: boolean; lacksEnd?: boolean }> =>
  stream(`${jobPath(id)}/logs?${query({ ...part, follow: "true" })}`, signal);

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
