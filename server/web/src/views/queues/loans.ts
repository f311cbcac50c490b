// What each queue borrows beyond its guarantee, and lends of it.

import type { Pool } from "../../api/fleet";
import type { StatedAmount } from "../../api/queues";
import { sum } from "../../format";
import { parseQuantity } from "../../resources";
import { ancestorsOf, type Branch, type Tree } from "./tree";

/** A resource in one pool, or in all. */
export type Scope = Omit<StatedAmount, "amount">;

export interface Loan extends Scope {
  /** Absent if the queue has no guarantee of its own. */
  stated?: number;
  /** In force. A parent that states none has the sum of its children's. */
  guaranteed: number;
  held: number;
  borrowed: number;
  idle: number;
  /** The part of `idle` that is not free. An estimate, since no room belongs to one guarantee. */
  lent: number;
}

interface Account extends Loan {
  /** What it and those below it could ask to have back. */
  claim: number;
}

const scopeKey = ({ resource, pool = "" }: Scope): string => JSON.stringify([resource, pool]);
const isIn = (scope: Scope, pool: string): boolean => !scope.pool || scope.pool === pool;

/** Sums of fractions that should be equal can differ in their last digits. */
const excess = (amount: number, over: number): number =>
  amount > over * (1 + 1e-9) ? amount - over : 0;

/** Adds an account for the branch and for each below it. */
function addAccounts(branch: Branch, scope: Scope, accounts: Map<Branch, Account>): Account {
  const below = branch.children.map((child) => addAccounts(child, scope, accounts));
  const { guarantees = [], pools = [] } = branch.queue;
  const own = guarantees.find(({ stated }) => scopeKey(stated) === scopeKey(scope));
  const guaranteed = own ? parseQuantity(own.inForce) : sum(below.map((each) => each.guaranteed));
  const shares = pools.filter(({ pool }) => isIn(scope, pool));
  const held = sum(shares.map(({ allocated }) => parseQuantity(allocated?.[scope.resource])));
  const idle = excess(guaranteed, held);
  const account = {
    ...scope,
    stated: own && parseQuantity(own.stated.amount),
    guaranteed,
    held,
    borrowed: excess(held, guaranteed),
    idle,
    lent: 0,
    claim: Math.max(idle, sum(below.map((each) => each.claim))),
  };
  accounts.set(branch, account);
  return account;
}

const covered = (room: number, wanted: number): number =>
  excess(wanted, room) > 0 ? room / wanted : 1;

/** Free room counts towards siblings' idle guarantees in proportion, and then towards those below. */
function divideFreeRoom(siblings: Branch[], room: number, accounts: Map<Branch, Account>): void {
  const pairs = siblings.map((branch) => [branch, accounts.get(branch)!] as const);
  const idle = sum(pairs.map(([, account]) => account.idle));
  const claims = sum(pairs.map(([, account]) => account.claim));
  const ofIdle = covered(room, idle);
  const ofRest = covered(excess(room, idle), excess(claims, idle));
  for (const [branch, account] of pairs) {
    account.lent = account.idle * (1 - ofIdle);
    const itsRoom = account.idle * ofIdle + (account.claim - account.idle) * ofRest;
    divideFreeRoom(branch.children, itsRoom, accounts);
  }
}

function findLoansIn(scope: Scope, tree: Tree, pools: Pool[]): [Branch, Loan][] {
  const accounts = new Map<Branch, Account>();
  for (const root of tree.roots) addAccounts(root, scope, accounts);
  const resources = pools
    .filter(({ name }) => isIn(scope, name))
    .flatMap((pool) => pool.resources?.[scope.resource] ?? []);
  // Nothing says how much is free of a resource that is on no node.
  const free = resources.length > 0 ? sum(resources.map((each) => each.free)) : Infinity;
  divideFreeRoom(tree.roots, free, accounts);

  const isAnyLent = [...accounts.values()].some(({ lent }) => lent > 0);
  // Such a queue borrows all that it holds, which is worth saying only while somebody lends.
  const isUnguaranteed = (branch: Branch): boolean =>
    [...ancestorsOf(branch), branch].every(
      ({ queue }) => !queue.guarantees?.some(({ stated }) => stated.resource === scope.resource),
    );
  return [...accounts].filter(
    ([branch, { stated, guaranteed, held }]) =>
      stated !== undefined || guaranteed > 0 || (isAnyLent && held > 0 && isUnguaranteed(branch)),
  );
}

export function findLoans(tree: Tree, pools: Pool[]): Map<Branch, Loan[]> {
  const scopes = new Map<string, Scope>();
  for (const { queue } of tree.byName.values()) {
    for (const { stated } of queue.guarantees ?? []) {
      scopes.set(scopeKey(stated), { resource: stated.resource, pool: stated.pool });
    }
  }
  const loans = new Map<Branch, Loan[]>();
  for (const scope of scopes.values()) {
    for (const [branch, loan] of findLoansIn(scope, tree, pools)) {
      loans.set(branch, [...(loans.get(branch) ?? []), loan]);
    }
  }
  return loans;
}
