// The rows that are ticked, and the actions on those or else on the whole filter.

import { useState } from "react";

import type { Job, JobFilter, StateCounts } from "../../api/jobs";
import { listQueues } from "../../api/queues";
import { useRights } from "../../api/rights";
import { count, sum } from "../../format";
import { useLive } from "../../live";
import { useFields } from "../../router";
import { Actions } from "../actions";
import { actionsForFilter, actionsForJobs } from "../actions/kinds";
import { toTree, withAllBelow } from "../queues/tree";
import { statesOf, totalOf } from "./counts";
import { describeFilter, filterOf, FIRST_PAGE, isFiltered, statesIn } from "./filter";

/** An array's, if the row stands for one. */
export const idOfRow = (job: Job): string => (job.array && job.arrayId) ?? job.jobId;

export interface Selection {
  rows: Job[];
  has: (row: Job) => boolean;
  set: (rows: Job[], isChosen: boolean) => void;
}

/** It is emptied when `page` changes. A row that new jobs push off the page stays chosen. */
export function useSelection(page: string, shown: Job[]): Selection {
  const [kept, setKept] = useState({ page, rows: [] as Job[] });
  if (kept.page !== page) setKept({ page, rows: [] });
  const among = (rows: Job[], row: Job) => rows.find((each) => idOfRow(each) === idOfRow(row));
  const rows = kept.rows.map((row) => among(shown, row) ?? row);
  return {
    rows,
    has: (row) => Boolean(among(rows, row)),
    set: (some, isChosen) =>
      setKept({
        page,
        rows: [...rows.filter((row) => !among(some, row)), ...(isChosen ? some : [])],
      }),
  };
}

export const Tick = ({ row, selection }: { row: Job; selection: Selection }): JSX.Element => (
  <input
    type="checkbox"
    aria-label={`Select ${idOfRow(row)}`}
    checked={selection.has(row)}
    onChange={(event) => selection.set([row], event.target.checked)}
  />
);

const narrowTo = (rows: Job[], filter: JobFilter): JobFilter => ({
  ...filter,
  jobIds: rows.filter((row) => !row.array).map(idOfRow),
  arrayIds: rows.filter((row) => row.array).map(idOfRow),
});

/** A filter by a queue covers those below it, where the caller may have more rights. */
function useQueuesCovered(queue?: string): string[] | undefined {
  const load = async (): Promise<string[] | undefined> => {
    const branch = queue && toTree(await listQueues()).byName.get(queue);
    return branch ? withAllBelow([branch]).map(({ name }) => name) : undefined;
  };
  const { value } = useLive(load, queue, { once: true });
  return queue ? (value ?? [queue]) : undefined;
}

interface SelectionBarProps {
  selection: Selection;
  shown: Job[];
  /** Of the filter, in all states. */
  counts?: StateCounts;
  onDone: () => void;
}

export function SelectionBar({ selection, shown, counts, onDone }: SelectionBarProps): JSX.Element {
  const [fields, hrefOf] = useFields();
  const rights = useRights();
  const queues = useQueuesCovered(fields.queue);
  const { rows } = selection;
  const chosen = statesIn(fields);
  const states = statesOf(counts).filter((state) => chosen.length === 0 || chosen.includes(state));
  const matching = count(sum(states.map((state) => counts?.[state])), "job");
  const selected = count(
    sum(rows.map((row) => (row.array ? totalOf(row.array.byState) : 1))),
    "job",
  );
  const wholeFilter = `${matching} ${isFiltered(fields) ? "in this filter" : "in all"}`;
  const finish = (): void => {
    selection.set(rows, false);
    onDone();
  };
  return (
    <div className="selection-bar" role="group" aria-label="Actions">
      {shown.length > 0 && (
        <label>
          <input
            type="checkbox"
            checked={shown.every(selection.has)}
            onChange={({ target }) => selection.set(target.checked ? shown : rows, target.checked)}
          />
          Select page
        </label>
      )}
      <strong>{rows.length > 0 ? `${selected} selected` : counts && wholeFilter}</strong>
      <Actions
        key={hrefOf(FIRST_PAGE)}
        kinds={
          rows.length > 0 ? actionsForJobs(rights, rows) : actionsForFilter(rights, states, queues)
        }
        filter={rows.length > 0 ? narrowTo(rows, filterOf(fields)) : filterOf(fields)}
        scope={rows.length > 0 ? "the selection" : describeFilter(fields)}
        onDone={finish}
      />
    </div>
  );
}
