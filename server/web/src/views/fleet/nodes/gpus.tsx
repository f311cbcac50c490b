// Each GPU of a node, with the jobs that have it or share it.

import type { NodeDescription, NodeRun } from "../../../api/fleet";
import { count, number } from "../../../format";
import { Bar } from "../../../parts/charts";
import { Card } from "../../../parts/layout";
import { GPU, parseQuantity } from "../../../resources";
import { JobLink } from "../links";

// A node that slices its GPUs by time may report thousands.
const MOST_SHOWN = 64;

const SHARING: Record<string, string> = {
  any: "Jobs may share a GPU",
  within_namespace: "Jobs of one namespace may share a GPU",
  none: "GPUs are not shared",
};

const partOf = (run: NodeRun): number => Math.min(parseQuantity(run.held?.[GPU]), 1);

export function RunName({ run }: { run: NodeRun }): JSX.Element {
  if (run.jobId) return <JobLink id={run.jobId} />;
  return (
    <span className="quiet">
      {run.phase === "stopping" ? "A run that is being stopped" : "A job that you may not see"}
    </span>
  );
}

function Gpu({ index, sharers }: { index: number; sharers: NodeRun[] }): JSX.Element {
  let to = 0;
  const stretches = sharers.map((run, place) => ({
    kind: place % 2 === 0 ? "allocated" : "used",
    from: to,
    to: (to += partOf(run)),
  }));
  return (
    <li className="gpu" aria-label={`GPU ${index}`}>
      <span className="figures">
        <strong>GPU {index}</strong>
        <span className="percent">{sharers.length === 0 ? "no job" : `${number(to)} held`}</span>
      </span>
      <Bar stretches={stretches} />
      {sharers.map((run, place) => (
        <span key={place} className="sharer">
          <RunName run={run} />
          <small>
            {number(partOf(run))}
            {run.jobSet && ` · ${run.queue} / ${run.jobSet}`}
          </small>
        </span>
      ))}
    </li>
  );
}

export function Gpus({ node, runs = [] }: NodeDescription): JSX.Element | null {
  const total = parseQuantity(node.allocatable?.[GPU]);
  const foreign = parseQuantity(node.foreign?.[GPU]);
  const indices = new Set([
    ...Array.from({ length: Math.min(total, MOST_SHOWN) }, (_, index) => index),
    ...runs.flatMap((run) => run.gpus ?? []),
  ]);
  if (indices.size === 0) return null;
  return (
    <Card title="GPUs" aside={SHARING[node.gpuSharing ?? "none"]}>
      <ul className="gpus">
        {[...indices]
          .sort((a, b) => a - b)
          .map((index) => (
            <Gpu
              key={index}
              index={index}
              sharers={runs.filter((run) => run.gpus?.includes(index))}
            />
          ))}
      </ul>
      {total > indices.size && (
        <small>{count(total - indices.size, "more GPU")} with no job.</small>
      )}
      {foreign > 0 && (
        <small>
          Of those with no job, {number(foreign)} held by other pods or out of order. The executor
          does not say which.
        </small>
      )}
    </Card>
  );
}
