// The messages of timelines.proto, and its call.

import type { RunPhase } from "./fleet";
import { call, withQuery } from "./http";
import type { Timestamp } from "./types";

export interface Step {
  at: Timestamp;
  running?: number;
  reserved?: number;
  forecast?: number;
  closed?: number;
}

/** They have no names if the caller may not see them. */
export interface TimelineJobs {
  jobId?: string;
  queue?: string;
  jobSet?: string;
  gang?: string;
  jobs: number;
  amount?: number;
}

export interface Running extends TimelineJobs {
  phase: RunPhase;
  firstLeased?: Timestamp;
  firstEnd?: Timestamp;
  lastEnd?: Timestamp;
  isLearned?: boolean;
}

export interface Waiting extends TimelineJobs {
  code: string;
  reason?: string;
  starts?: Timestamp;
  likelyStart?: Timestamp;
  ends?: Timestamp;
  whyNoStart?: string;
  hasReservation?: boolean;
  reservedNodes?: number;
  isPromise?: boolean;
  soonerIn?: string;
}

export interface TimelineWindow {
  name: string;
  reason?: string;
  starts: Timestamp;
  ends?: Timestamp;
  nodes: number;
  amount?: number;
}

export interface Timeline {
  pool: string;
  pools: string[];
  now: Timestamp;
  resource: string;
  resources: string[];
  capacity?: number;
  getsNoWork?: boolean;
  steps: [Step, ...Step[]];
  running?: Running[];
  runningLeftOut?: number;
  waiting?: Waiting[];
  waitingLeftOut?: number;
  windows?: TimelineWindow[];
}

export const getTimeline = (pool: string, resource?: string): Promise<Timeline> =>
  call(withQuery(`/berth/v1/pools/${encodeURIComponent(pool)}/timeline`, { resource }));
