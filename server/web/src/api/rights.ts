// What the caller may do. The server's gate works it out, from the rules that it enforces.

import { createContext, useContext } from "react";

import { call } from "./http";

export type Verb = "submit" | "cancel" | "reprioritize" | "watch";

/** Those that the page asks about. */
type Permission =
  | "preempt_any_jobs"
  | "watch_all_events"
  | "create_queue"
  | "cordon_queue"
  | "cordon_nodes"
  | "update_executor_settings";

interface CallerRights {
  user?: string;
  permissions?: string[];
  verbs?: string[];
  queues?: { queue: string; verbs: string[] }[];
}

interface OwnedJob {
  queue: string;
  owner?: string;
}

/** Holding, releasing and moving to the front all take the verb `reprioritize`. */
export class Rights {
  readonly user: string;
  private readonly verbsByQueue: Map<string, string[]>;

  constructor(private readonly granted: CallerRights) {
    this.user = granted.user ?? "";
    this.verbsByQueue = new Map(granted.queues?.map(({ queue, verbs }) => [queue, verbs]));
  }

  /** For what operators do. docs/security.md says which permission each action takes. */
  has = (permission: Permission): boolean =>
    this.granted.permissions?.includes(permission) ?? false;

  /** To whose jobs in the queue the caller may do it. */
  reach = (verb: Verb, queue: string): "all" | "own" | undefined => {
    if (this.granted.verbs?.includes(verb)) return "all";
    const verbs = this.verbsByQueue.get(queue) ?? [];
    if (verbs.includes(verb)) return "all";
    return verbs.includes(`${verb}_own`) ? "own" : undefined;
  };

  /** To every job of the queue. */
  mayOnQueue = (verb: Verb, queue: string): boolean => this.reach(verb, queue) === "all";

  mayOnJob = (verb: Verb, job: OwnedJob): boolean => {
    const reach = this.reach(verb, job.queue);
    return reach === "all" || (reach === "own" && this.owns(job));
  };

  mayRerun = (job: OwnedJob): boolean =>
    this.mayOnQueue("submit", job.queue) && (this.owns(job) || this.mayOnQueue("watch", job.queue));

  /** To some jobs of some queue. */
  mayAnywhere = (verb: Verb): boolean =>
    ["", ...this.verbsByQueue.keys()].some((queue) => this.reach(verb, queue));

  private owns = ({ owner = "" }: OwnedJob): boolean => owner === this.user;
}

export const getRights = async (): Promise<Rights> =>
  new Rights(await call<CallerRights>("/berth/v1/caller/rights"));

export const NO_RIGHTS = new Rights({});
export const RightsContext = createContext(NO_RIGHTS);

/** Allows nothing until the server has answered. */
export const useRights = (): Rights => useContext(RightsContext);
