// All that the views of queues show.

import { listPools } from "../../api/fleet";
import { listQueues } from "../../api/queues";
import { findLoans, type Loan } from "./loans";
import { type Branch, toTree, type Tree } from "./tree";

export interface Standings extends Tree {
  loans: Map<Branch, Loan[]>;
}

export async function getStandings(): Promise<Standings> {
  const queues = await listQueues();
  const tree = toTree(queues);
  // Free room is summed node by node, and only guarantees need it.
  const pools = queues.some((queue) => queue.guarantees) ? await listPools() : [];
  return { ...tree, loans: findLoans(tree, pools) };
}
