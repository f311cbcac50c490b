import type { Scope } from "../../../api/maintenance";
import type { Rights } from "../../../api/rights";

export const hasWholeClusters = ({ all, places = [] }: Scope): boolean =>
  all === true || places.some((place) => !place.node);

export const mayCordon = (rights: Rights, scope: Scope): boolean =>
  rights.has(hasWholeClusters(scope) ? "update_executor_settings" : "cordon_nodes");

export const mayBook = (rights: Rights, scope: Scope = {}): boolean =>
  rights.has("cordon_nodes") && mayCordon(rights, scope);

const MOST_NAMED = 3;

export function describeScope({ all, selector, cluster, places = [] }: Scope): string {
  if (all) return "every cluster";
  if (selector) return cluster ? `${selector} in cluster ${cluster}` : selector;
  const names = places.map(({ cluster, node }) =>
    node ? `${cluster}/${node}` : `cluster ${cluster}`,
  );
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
  return names.slice(0, MOST_NAMED).join(", ") + more;
}
