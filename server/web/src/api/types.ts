// The messages of proto/berth/v1 as REST spells them. It leaves out every zero value.

export interface Timestamp {
  seconds?: number;
  nanos?: number;
}

/** Kubernetes quantities by resource name. */
export type Quantities = Record<string, string>;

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
