// The queues as a tree.

import type { BudgetStanding, Queue } from "../../api/queues";
import { href } from "../../router";

export interface Branch {
  name: string;
  queue: Queue;
  parent?: Branch;
  children: Branch[];
}

export interface Tree {
  roots: Branch[];
  byName: Map<string, Branch>;
}

/** A name may be any text, even "..", so it cannot be part of the path. */
export const queueHref = (name: string): string => href("queues/details", { name });

export function toTree(queues: Queue[]): Tree {
  const byName = new Map<string, Branch>();
  for (const queue of queues) {
    const { name } = queue.definition.queue;
    byName.set(name, { name, queue, children: [] });
  }
  const roots: Branch[] = [];
  for (const branch of byName.values()) {
    branch.parent = byName.get(branch.queue.definition.parent ?? "");
    (branch.parent?.children ?? roots).push(branch);
  }
  return { roots, byName };
}

/** From the top down. */
export const ancestorsOf = ({ parent }: Branch): Branch[] =>
  parent ? [...ancestorsOf(parent), parent] : [];

/** Each branch, followed by what is below it if it is open. */
export const flatten = (branches: Branch[], isOpen: (branch: Branch) => boolean): Branch[] =>
  branches.flatMap((each) => [each, ...(isOpen(each) ? flatten(each.children, isOpen) : [])]);

export const withAllBelow = (branches: Branch[]): Branch[] => flatten(branches, () => true);

export const ownBudgets = ({ name, queue }: Branch): BudgetStanding[] =>
  (queue.budgets ?? []).filter((budget) => budget.queue === name);
