// Pools, clusters and nodes: the messages of pools.proto and nodes.proto, and their calls.

import { call, withQuery } from "./http";
import type { Quantities, Timestamp } from "./types";

export interface PoolResource {
  capacity?: number;
  allocated?: number;
  free?: number;
  reserved?: number;
  used?: number;
  measured?: number;
}

export interface Pool {
  name: string;
  clusters?: string[];
  nodes?: number;
  openNodes?: number;
  getsNoWork?: boolean;
  resources?: Record<string, PoolResource>;
  freeWholeGpus?: number;
  unusableGpus?: number;
  queuedJobs?: number;
  runningJobs?: number;
}

/** What some nodes have. All that is neither allocated nor free is closed, or held by others. */
export interface Room {
  capacity?: Quantities;
  allocated?: Quantities;
  free?: Quantities;
  reserved?: Quantities;
}

export interface ClusterPool extends Room {
  name: string;
  nodes?: number;
  openNodes?: number;
  getsNoWork?: boolean;
}

export interface Cluster {
  name: string;
  lastHeard?: Timestamp;
  silent?: boolean;
  disconnected?: boolean;
  cordoned?: boolean;
  cordonReason?: string;
  runs?: number;
  pools?: ClusterPool[];
}

export interface ClusterNode extends Omit<Room, "capacity"> {
  cluster: string;
  name: string;
  pool: string;
  allocatable?: Quantities;
  foreign?: Quantities;
  runs?: number;
  closedBy?: string[];
  cordoned?: boolean;
  cordonReason?: string;
  clusterCordonReason?: string;
  sickness?: { treatment: string; reason: string; trialAt?: Timestamp };
  window?: string;
  windowStarts?: Timestamp;
  windowEnds?: Timestamp;
  gpuSharing?: string;
  gpus?: { index?: number; allocated?: number; jobIds?: string[] }[];
  unusableGpus?: number;
  topology?: string[];
}

export interface NodeSquare {
  cluster: string;
  name: string;
  shade: string;
  fill?: number;
  runs?: number;
}

export interface NodeGroup extends Room {
  path?: string[];
  nodes?: number;
  openNodes?: number;
  idleNodes?: number;
  sickNodes?: number;
  runs?: number;
  nodesByShade: Record<string, number>;
  squares?: NodeSquare[];
}

export interface NodeSurvey {
  total: NodeGroup;
  nodesByState: Record<string, number>;
  groups?: NodeGroup[];
  totalGroups?: number;
  nodes?: ClusterNode[];
  levels?: string[];
  level?: string;
  clusters?: string[];
  pools?: string[];
}

export type NodeSurveyRequest = Partial<
  Record<
    "cluster" | "pool" | "search" | "state" | "domain" | "level" | "order" | "skip" | "pageSize",
    string
  >
>;

export type RunPhase = "claimed" | "live" | "stopping";

export interface NodeRun {
  jobId?: string;
  queue?: string;
  jobSet?: string;
  phase: RunPhase;
  held?: Quantities;
  gpus?: number[];
  leased?: Timestamp;
  limit?: Timestamp;
}

export interface NodeDescription {
  node: ClusterNode;
  runs?: NodeRun[];
  labels?: Record<string, string>;
  taints?: string[];
  levels?: string[];
  reservedFor?: string;
  cordonedBy?: string;
}

export const listPools = async (): Promise<Pool[]> =>
  (await call<{ pools?: Pool[] }>("/berth/v1/pools")).pools ?? [];

export const listClusters = async (): Promise<Cluster[]> =>
  (await call<{ clusters?: Cluster[] }>("/berth/v1/clusters")).clusters ?? [];

export const surveyNodes = (request: NodeSurveyRequest): Promise<NodeSurvey> =>
  call(withQuery("/berth/v1/nodes/survey", request));

export const describeNode = (cluster: string, node: string): Promise<NodeDescription> =>
  call(`/berth/v1/clusters/${encodeURIComponent(cluster)}/nodes/${encodeURIComponent(node)}`);
