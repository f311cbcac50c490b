import { groupJobs, type JobGroup } from "../../api/jobs";
import { number } from "../../format";
import { useLive } from "../../live";
import { Loaded } from "../../parts/layout";
import { Ago, Name } from "../../parts/small";
import { type Column, CountedPager, PAGE_SIZE, skipIn, Table } from "../../parts/table";
import { Link, useFields } from "../../router";
import { JOB_STATES } from "../../states";
import { StateBar, totalOf } from "./counts";
import { filterOf, FIRST_PAGE } from "./filter";
import { NoJobs } from "./list";

const USUAL_STATES = ["queued", "running", "succeeded", "failed"];

const stateColumn = (state: string): Column<JobGroup> => ({
  title: state.charAt(0).toUpperCase() + state.slice(1),
  kind: "number",
  cell: ({ byState }) => number(byState[state]),
});

function countColumns(groups: JobGroup[]): Column<JobGroup>[] {
  const isShown = (state: string): boolean =>
    USUAL_STATES.includes(state) || groups.some(({ byState }) => byState[state]);
  return [
    { title: "States", kind: "chart", cell: ({ byState }) => <StateBar counts={byState} /> },
    { title: "Jobs", kind: "number", cell: ({ byState }) => number(totalOf(byState)) },
    ...JOB_STATES.filter(isShown).map(stateColumn),
    { title: "Last submitted", kind: "number", cell: (each) => <Ago time={each.lastSubmitted} /> },
  ];
}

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
        <Link to={hrefOf({ ...scope, [by]: name, by: undefined, ...FIRST_PAGE })}>
          <Name>{name}</Name>
        </Link>
      </>
    );
  };
  return (
    <div className="card">
      <Loaded live={live}>
        {({ groups = [], totalGroups = 0 }) =>
          groups.length > 0 || skip > 0 ? (
            <>
              <Table
                label="Groups"
                columns={[{ title: label, cell }, ...countColumns(groups)]}
                rows={groups}
                keyOf={(group) => JSON.stringify([group.within, group.name])}
                isStacked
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
