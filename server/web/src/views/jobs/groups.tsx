import { groupJobs } from "../../api/jobs";
import type { JobGroup, StateCounts } from "../../api/jobs";
import { number, sum } from "../../format";
import { useLive } from "../../live";
import { Bar, type Stretch } from "../../parts/charts";
import { Loaded } from "../../parts/layout";
import { Ago } from "../../parts/small";
import { type Column, CountedPager, PAGE_SIZE, skipIn, Table } from "../../parts/table";
import { Link, useFields } from "../../router";
import { JOB_STATES } from "../../states";
import { filterOf, FIRST_PAGE } from "./filter";
import { NoJobs } from "./list";

const totalOf = (counts: StateCounts): number => sum(Object.values(counts));

function stretchesOf(counts: StateCounts): Stretch[] {
  let to = 0;
  return JOB_STATES.map((state) => {
    const from = to;
    to += (counts[state] ?? 0) / totalOf(counts);
    return { kind: `state ${state}`, from, to, title: `${number(counts[state])} ${state}` };
  });
}

const countColumn = (title: string, states: string[]): Column<JobGroup> => ({
  title,
  kind: "number",
  cell: ({ byState }) => number(sum(states.map((state) => byState[state]))),
});

const COUNT_COLUMNS: Column<JobGroup>[] = [
  {
    title: "States",
    kind: "chart",
    cell: (group) => <Bar stretches={stretchesOf(group.byState)} />,
  },
  countColumn("Jobs", JOB_STATES),
  countColumn("Waiting", ["queued"]),
  countColumn("Running", ["leased", "pending", "running"]),
  countColumn("Succeeded", ["succeeded"]),
  countColumn("Failed", ["failed", "rejected"]),
  countColumn("Stopped", ["preempted", "cancelled"]),
  { title: "Last submitted", kind: "number", cell: (group) => <Ago time={group.lastSubmitted} /> },
];

/** `by` is one of the facets. */
export function JobGroups({ by, label }: { by: string; label: string }): JSX.Element {
  const [fields, hrefOf] = useFields();
  const skip = skipIn(fields.skip);
  const wireName = by === "jobSet" ? "JOB_SET" : by.toUpperCase();
  const live = useLive(() => groupJobs(filterOf(fields), wireName, PAGE_SIZE, skip), hrefOf({}));

  const cell = ({ name, within }: JobGroup): JSX.Element => {
    if (!name) return <span className="quiet">{by === "owner" ? "nobody" : "never placed"}</span>;
    const scope = within ? { [by === "jobSet" ? "queue" : "cluster"]: within } : {};
    return (
      <>
        {within && <span className="quiet">{within} / </span>}
        <Link to={hrefOf({ ...scope, [by]: name, by: undefined, ...FIRST_PAGE })}>{name}</Link>
      </>
    );
  };
  return (
    <div className="card">
      <Loaded live={live}>
        {({ groups, totalGroups = 0 }) =>
          groups ? (
            <>
              <Table
                label="Groups"
                columns={[{ title: label, cell }, ...COUNT_COLUMNS]}
                rows={groups}
                keyOf={(group) => JSON.stringify([group.within, group.name])}
              />
              <CountedPager skip={skip} total={totalGroups} hrefOf={hrefOf} />
            </>
          ) : (
            <NoJobs />
          )
        }
      </Loaded>
    </div>
  );
}
