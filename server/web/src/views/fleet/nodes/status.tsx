// Why a node takes no work, or soon will not.

import type { ClusterNode } from "../../../api/fleet";
import { Badge } from "../../../parts/small";
import { period, when } from "../times";

export interface Trouble {
  badge: string;
  kind?: string;
  /** What only this node has to say. */
  detail?: string;
  /** What the badge means. */
  meaning: string;
}

function sickness({ treatment, reason, trialAt }: NonNullable<ClusterNode["sickness"]>): Trouble {
  const sick = { kind: "bad", detail: reason };
  if (treatment === "on_trial") {
    return {
      ...sick,
      badge: "on trial",
      meaning: "It gets few jobs at a time until one succeeds.",
    };
  }
  if (treatment === "left_in_use") {
    return { ...sick, badge: "sick", meaning: "It stays in use, as its pool can spare no more." };
  }
  const end = trialAt ? `until its trial at ${when(trialAt)}` : "while that lasts";
  return { ...sick, badge: "set aside", meaning: `It gets no work ${end}.` };
}

export function troublesOf(node: ClusterNode): Trouble[] {
  const { closedBy = [], window } = node;
  const nothingNew = "Nothing new starts on it.";
  const closures: Record<string, Trouble> = {
    cordoned: { badge: "cordoned", detail: node.cordonReason, meaning: nothingNew },
    cluster_cordoned: {
      badge: "cluster cordoned",
      detail: node.clusterCordonReason,
      meaning: nothingNew,
    },
    cluster_silent: {
      badge: "cluster silent",
      kind: "bad",
      meaning: "This is how it was when its executor was last heard.",
    },
    cluster_disconnected: {
      badge: "cluster disconnected",
      kind: "bad",
      meaning: "Its executor has gone.",
    },
    pool_unused: {
      badge: "pool gets no work",
      meaning: "scheduling.pools does not list its pool.",
    },
    unschedulable: {
      badge: "unschedulable",
      meaning: "In Kubernetes it is cordoned, not ready or under pressure.",
    },
    unknown_run: {
      badge: "unknown run",
      meaning:
        "It holds a run that the server does not know, and takes no work until that has gone.",
    },
  };
  const troubles = closedBy.flatMap((cause) => closures[cause] ?? []);
  if (node.sickness) troubles.push(sickness(node.sickness));
  if (window) {
    const hasBegun = closedBy.includes("maintenance");
    troubles.push({
      badge: hasBegun ? "in maintenance" : "maintenance planned",
      kind: hasBegun ? "warning" : "pending",
      detail: `${window}, ${period(node.windowStarts, node.windowEnds)}`,
      meaning: hasBegun ? nothingNew : "Only jobs that end before then start on it.",
    });
  }
  return troubles;
}

export const TroubleBadge = ({ badge, kind = "warning" }: Trouble): JSX.Element => (
  <Badge kind={kind}>{badge}</Badge>
);

/** Whether lifting its cordon would change anything. That also returns a sick node to use. */
export const mayReopen = (node: ClusterNode): boolean => Boolean(node.cordoned ?? node.sickness);
