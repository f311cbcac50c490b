// Sends an action to its targets a batch at a time, and keeps count of what came of it.

import { mayPass } from "../../api/http";
import { type ActionName, actOnJobs, type Rerun, rerunJobs } from "../../api/job-control";
import { sum } from "../../format";
import type { Unit } from "./targets";

/** The most that one rerun may name. */
export const BATCH_SIZE = 10_000;

/** Each job that was sent is in one of the first four. */
export interface Outcome {
  done: number;
  /** They had ended or started by the time they were reached. */
  overtaken: number;
  refused: number;
  /** Their call got no answer. */
  inDoubt: number;
  errors: unknown[];
  reruns: Rerun[];
}

export const jobsSent = ({ done, overtaken, refused, inDoubt }: Outcome): number =>
  done + overtaken + refused + inDoubt;

// Cancelled newest first, no job starts in the room of an older one, and none goes with its
// parent. Moved newest first, the oldest end up at the very front.
const NEWEST_FIRST: ActionName[] = ["cancel", "move_to_front"];

function batchesOf(units: Unit[], action: ActionName): Unit[] {
  const sign = NEWEST_FIRST.includes(action) ? -1 : 1;
  const byAge = ({ ids: [a = ""] }: Unit, { ids: [b = ""] }: Unit): number =>
    a < b ? -sign : sign;
  const batches: Unit[] = [];
  const open = new Map<string, Unit>();
  for (const unit of [...units].sort(byAge)) {
    // One rerun may span queues, as a pipeline may.
    const queue = action === "rerun" ? "" : unit.queue;
    let batch = open.get(queue);
    if (!batch || batch.ids.length + unit.ids.length > BATCH_SIZE) {
      batch = { queue, ids: [] };
      open.set(queue, batch);
      batches.push(batch);
    }
    for (const id of unit.ids) batch.ids.push(id);
  }
  return batches;
}

export interface Order {
  action: ActionName;
  units: Unit[];
  /** Those of the dialog. */
  fields: Record<string, string>;
  /** With the same token, the same order reruns no job twice. */
  token: string;
}

const hexadecimal = (value: number): string => value.toString(16).padStart(8, "0");

export const newToken = (): string =>
  Array.from(crypto.getRandomValues(new Uint32Array(2)), hexadecimal).join("");

async function send(order: Order, { queue, ids }: Unit, place: number, outcome: Outcome) {
  const { action, fields, token } = order;
  if (action === "rerun") {
    const reruns = await rerunJobs({
      // Only one gang can be larger than a batch, and any member stands for it.
      jobIds: ids.slice(0, BATCH_SIZE),
      withDependants: Boolean(fields.withDependants),
      ignoreDependencies: Boolean(fields.ignoreDependencies),
      // Two batches with tasks of one array would be taken for each other under one key.
      // It has 24 digits like the command line's, so that lists leave its client ids out.
      key: token + hexadecimal(place),
    });
    outcome.reruns = outcome.reruns.concat(reruns);
    outcome.done += ids.length;
  } else {
    const covered = await actOnJobs({ queue, action, jobIds: ids, reason: fields.reason });
    outcome.done += covered;
    outcome.overtaken += ids.length - covered;
  }
}

/** It goes on after a refusal, and stops when the server is away. */
export async function carryOut(
  order: Order,
  signal: AbortSignal,
  onProgress: (jobs: number) => void,
): Promise<Outcome> {
  const outcome: Outcome = {
    done: 0,
    overtaken: 0,
    refused: 0,
    inDoubt: 0,
    errors: [],
    reruns: [],
  };
  for (const [place, batch] of batchesOf(order.units, order.action).entries()) {
    if (signal.aborted || outcome.inDoubt > 0) break;
    await send(order, batch, place, outcome).catch((error: unknown) => {
      outcome[mayPass(error) ? "inDoubt" : "refused"] += batch.ids.length;
      outcome.errors.push(error);
    });
    onProgress(jobsSent(outcome));
  }
  return outcome;
}

export const dependantsRerun = ({ reruns }: Outcome): number =>
  sum(reruns.filter((each) => each.isDependant).map(({ tasks = 1 }) => tasks));
