// Queues: how they stand, and operators' changes to them.

import { call } from "./http";
import type { Quantities, Timestamp } from "./types";

/** Without a pool, it is over all pools. */
export interface StatedAmount {
  resource: string;
  amount: string;
  pool?: string;
}

/** The server takes a number as text too, and says what is wrong with it. */
type Typed = number | string;

export interface StatedBudget {
  resource: string;
  hours: Typed;
  per: string;
}

/** It has further fields, which an edit passes on untouched. */
export interface QueueDefinition {
  queue: {
    name: string;
    priorityFactor?: Typed;
    cordoned?: boolean;
    userOwners?: string[];
    groupOwners?: string[];
    permissions?: { subjects?: { kind: string; name: string }[]; verbs?: string[] }[];
    resourceLimits?: Record<string, number>;
    resourceLimitsByPriorityClassName?: Record<string, unknown>;
    labels?: Record<string, string>;
    retryPolicies?: string[];
  };
  parent?: string;
  guarantees?: StatedAmount[];
  limits?: StatedAmount[];
  userLimits?: StatedAmount[];
  budgets?: StatedBudget[];
  shareByUser?: boolean;
  defaultNamespace?: string;
  allowedNamespaces?: string[];
  allowedClasses?: string[];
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

export interface LimitStanding {
  stated: StatedAmount;
  held: string;
}

export interface BudgetStanding {
  queue: string;
  stated: StatedBudget;
  spentHours?: number;
  renewsAt: Timestamp;
}

/** A parent's figures are those of all the queues below it. */
export interface Queue {
  definition: QueueDefinition;
  hasChildren?: boolean;
  cordonedAbove?: string;
  queuedJobs?: number;
  runningJobs?: number;
  pools?: QueueShare[];
  guarantees?: (LimitStanding & { inForce: string })[];
  limits?: LimitStanding[];
  /** Its own, and then those of the queues above it. */
  budgets?: BudgetStanding[];
}

const QUEUES = "/berth/v1/queues";

export const listQueues = async (): Promise<Queue[]> =>
  (await call<{ queues?: Queue[] }>(QUEUES)).queues ?? [];

/** Changes only what differs between the two. Without `before`, it creates the queue. */
export const editQueue = (before: QueueDefinition | undefined, after: QueueDefinition) =>
  call<object>(`${QUEUES}/edit`, { body: { before, after } });

export const setQueueCordon = (name: string, isCordoned: boolean) =>
  call<object>(`${QUEUES}/${isCordoned ? "cordon" : "uncordon"}`, { body: { name } });
