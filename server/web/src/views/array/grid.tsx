// A cell for each task, or for each ten, hundred or thousand of them.

import type { ArrayGrid, TaskCell } from "../../api/ties";
import { number } from "../../format";
import { useArrowFocus } from "../../parts/arrow-focus";
import { jobHref, Link, useFields } from "../../router";
import { describeCounts, StateBar } from "../jobs/counts";

/** Each state's sign. A cell of several tasks has that of the first state here that it holds. */
export const SIGNS = Object.entries({
  failed: "✕",
  rejected: "!",
  preempted: "↓",
  running: "▸",
  pending: "▹",
  leased: "◦",
  cancelled: "–",
  queued: "·",
  succeeded: "✓",
});

const CELLS_PER_BLOCK = 100;

function indicesOf(cells: TaskCell[]): string {
  const [first, last] = [cells[0]?.firstIndex ?? 0, cells.at(-1)?.lastIndex ?? 0];
  return first === last ? `Task ${number(first)}` : `Tasks ${number(first)}–${number(last)}`;
}

function Cell({ cell, to }: { cell: TaskCell; to?: string }): JSX.Element {
  const { byState = {} } = cell;
  const [state = "", sign] = SIGNS.find(([each]) => byState[each]) ?? [];
  const isOne = cell.firstIndex === cell.lastIndex;
  const label = `${indicesOf([cell])}: ${(isOne ? state : describeCounts(byState)) || "no longer stored"}`;
  const looks = { className: `task ${state}`, title: label, "aria-label": label };
  return to ? (
    <Link to={to} {...looks}>
      {sign}
      {Object.keys(byState).length > 1 && <StateBar counts={byState} />}
    </Link>
  ) : (
    <span role="img" {...looks}>
      {sign}
    </span>
  );
}

/** `skip` is how many of the array's tasks come before these. */
export function TaskGrid({ grid, skip }: { grid: ArrayGrid; skip: number }): JSX.Element {
  const { cells, tasksPerCell } = grid;
  const [, hrefOf] = useFields();
  const linkOf = ({ jobId }: TaskCell, place: number): string | undefined =>
    tasksPerCell === 1
      ? jobId && jobHref(jobId)
      : hrefOf({ skip: String(skip + place * tasksPerCell), tasks: String(tasksPerCell) });
  const starts = cells.flatMap((_, place) => (place % CELLS_PER_BLOCK === 0 ? place : []));
  return (
    <div className="task-grid" {...useArrowFocus()}>
      {starts.map((start) => {
        const block = cells.slice(start, start + CELLS_PER_BLOCK);
        return (
          <div key={start}>
            <small>{indicesOf(block)}</small>
            <div className="tasks">
              {block.map((cell, place) => (
                <Cell key={place} cell={cell} to={linkOf(cell, start + place)} />
              ))}
            </div>
          </div>
        );
      })}
    </div>
  );
}
