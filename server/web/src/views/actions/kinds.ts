// The actions on jobs, and when each is offered.

import type { ActionName } from "../../api/job-control";
import type { Job } from "../../api/jobs";
import type { Rights, Verb } from "../../api/rights";
import { FINAL_STATES, jobState, LIVE_STATES } from "../../states";
import { statesOf } from "../jobs/counts";

export interface ActionKind {
  name: ActionName;
  label: string;
  verb: Verb;
  states: string[];
  /** Only for jobs that are held, or only for those that are not. */
  held?: boolean;
  /** Of jobs that it applies to. */
  adjective: string;
  effect: string;
  order: (jobs: string) => string;
  past: string;
  /** Reported instead of `past` where the server also counts jobs that were so already. */
  state?: string;
}

const KINDS: ActionKind[] = [
  {
    name: "hold",
    label: "Hold",
    verb: "reprioritize",
    states: ["queued"],
    held: false,
    adjective: "queued and not held",
    effect: "A held job does not start until it is released.",
    order: (jobs) => `Hold ${jobs}`,
    past: "held",
    state: "now held",
  },
  {
    name: "release",
    label: "Release",
    verb: "reprioritize",
    states: ["queued"],
    held: true,
    adjective: "held",
    effect: "A released job goes back in line.",
    order: (jobs) => `Release ${jobs}`,
    past: "released",
    state: "no longer held",
  },
  {
    name: "move_to_front",
    label: "Move to front",
    verb: "reprioritize",
    states: ["queued"],
    adjective: "queued",
    effect: "A job at the front goes ahead of all others of its queue and class.",
    order: (jobs) => `Move ${jobs} to the front`,
    past: "moved to the front",
  },
  {
    name: "rerun",
    label: "Rerun",
    verb: "submit",
    states: FINAL_STATES,
    adjective: "ended",
    effect: "A rerun is a new job of yours with the same spec, even if the first one succeeded.",
    order: (jobs) => `Rerun ${jobs}`,
    past: "submitted again",
  },
  {
    name: "cancel",
    label: "Cancel",
    verb: "cancel",
    states: LIVE_STATES,
    adjective: "queued or under way",
    effect: "This cannot be undone.",
    order: (jobs) => `Cancel ${jobs}`,
    past: "cancelled",
  },
];

const coversAny = (kind: ActionKind, states: string[]): boolean =>
  states.some((state) => kind.states.includes(state));

const appliesTo = (kind: ActionKind, job: Job): boolean =>
  job.array
    ? coversAny(kind, statesOf(job.array.byState))
    : coversAny(kind, [jobState(job)]) && kind.held !== !job.held;

/** A job with `array` set stands for the tasks that are counted there. */
export const actionsForJobs = (rights: Rights, jobs: Job[]): ActionKind[] =>
  KINDS.filter((kind) =>
    jobs.some(
      (job) =>
        appliesTo(kind, job) &&
        (kind.name === "rerun" ? rights.mayRerun(job) : rights.mayOnJob(kind.verb, job)),
    ),
  );

/** Without `queues`, the filter covers all. */
export const actionsForFilter = (
  rights: Rights,
  states: string[],
  queues?: string[],
): ActionKind[] =>
  KINDS.filter(
    (kind) =>
      coversAny(kind, states) &&
      (queues?.some((queue) => rights.reach(kind.verb, queue)) ?? rights.mayAnywhere(kind.verb)),
  );
