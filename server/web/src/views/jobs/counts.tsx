// Jobs counted by state, as a bar and in words. A state's name always means that state alone.

import type { StateCounts } from "../../api/jobs";
import { number, sum } from "../../format";
import { Bar, type Stretch } from "../../parts/charts";
import { FINAL_STATES, JOB_STATES, LIVE_STATES } from "../../states";

export const totalOf = (counts: StateCounts = {}): number => sum(Object.values(counts));

/** In the order of a job's life. */
export const statesOf = (counts: StateCounts = {}): string[] =>
  JOB_STATES.filter((state) => counts[state]);

export const describeCounts = (counts: StateCounts = {}): string =>
  statesOf(counts)
    .map((state) => `${number(counts[state])} ${state}`)
    .join(", ");

/** Those that are furthest on come first, so that the bar fills from the left. */
export function StateBar({ counts = {} }: { counts?: StateCounts }): JSX.Element {
  const order = [...FINAL_STATES, ...[...LIVE_STATES].reverse()];
  let to = 0;
  const stretchOf = (state: string): Stretch => {
    const from = to;
    to += (counts[state] ?? 0) / totalOf(counts);
    return { kind: `state ${state}`, from, to, title: `${number(counts[state])} ${state}` };
  };
  return <Bar stretches={order.filter((state) => counts[state]).map(stretchOf)} />;
}

export const Progress = ({ counts }: { counts?: StateCounts }): JSX.Element => (
  <span className="job-progress">
    <StateBar counts={counts} />
    <small>{describeCounts(counts)}</small>
  </span>
);
