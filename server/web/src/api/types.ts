// The messages of proto/berth/v1 as REST spells them. It leaves out every zero value.

export interface Timestamp {
  seconds?: number;
  nanos?: number;
}

/** Kubernetes quantities by resource name. */
export type Quantities = Record<string, string>;

/** Jobs by the name of their state. */
export type StateCounts = Record<string, number>;

export interface Caller {
  user: string;
  groups?: string[];
}

export interface PoolResource {
  capacity?: number;
  available?: number;
  allocated?: number;
  used?: number;
  measured?: number;
}

export interface Pool {
  name: string;
  clusters?: string[];
  nodes?: number;
  resources?: Record<string, PoolResource>;
  queuedJobs?: number;
  runningJobs?: number;
}

export interface QueueShare {
  pool: string;
  share?: number;
  entitlement?: number;
  demand?: number;
  queuedJobs?: number;
  runningJobs?: number;
  allocated?: Quantities;
}

export interface Queue {
  definition: {
    queue: { name: string; priorityFactor?: number; cordoned?: boolean };
    limits?: { resource: string; amount: string; pool?: string }[];
    parent?: string;
  };
  hasChildren?: boolean;
  cordonedAbove?: string;
  queuedJobs?: number;
  runningJobs?: number;
  pools?: QueueShare[];
}

export interface ClusterPool {
  name: string;
  nodes?: number;
  capacity?: Quantities;
  available?: Quantities;
  allocated?: Quantities;
}

export interface Cluster {
  name: string;
  lastHeard?: Timestamp;
  silent?: boolean;
  cordoned?: boolean;
  cordonReason?: string;
  runs?: number;
  pools?: ClusterPool[];
}

export interface ClusterNode {
  cluster: string;
  name: string;
  pool: string;
  allocatable?: Quantities;
  allocated?: Quantities;
  foreign?: Quantities;
  unschedulable?: boolean;
  sickness?: { treatment: string; reason: string };
  cordoned?: boolean;
  cordonReason?: string;
  window?: string;
  windowStarts?: string;
  clusterSilent?: boolean;
  clusterCordoned?: boolean;
  runs?: number;
}

export interface JobFilter {
  queue?: string;
  jobSet?: string;
  owner?: string;
  pool?: string;
  cluster?: string;
  node?: string;
  states?: string[];
  jobIds?: string[];
  submittedFrom?: Timestamp;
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
  arrayIndex?: number;
  submitted: Timestamp;
  lastChange?: Timestamp;
  reason?: string;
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
  podSpec?: { containers?: { name: string }[] };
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

export interface SubmitRequest {
  queue?: string;
  jobSetId?: string;
  jobRequestItems: { clientId?: string; annotations?: Record<string, string> }[];
}

export interface PoolAssignment {
  pools?: string[];
  reasons?: Record<string, string>;
  never?: boolean;
}

export interface DryRunOutcome {
  assignment?: PoolAssignment;
  wouldStart?: boolean;
  pool?: string;
  cluster?: string;
  node?: string;
  wouldPreempt?: string[];
  reason?: string;
  exists?: boolean;
}

export interface OpenIdClient {
  providerUrl: string;
  clientId: string;
}

export interface WaysToSignIn {
  password: boolean;
  token: boolean;
  needsCredentials: boolean;
  openId?: OpenIdClient;
}
