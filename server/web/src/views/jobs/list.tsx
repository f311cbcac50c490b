import { type Job, listJobs, type StateCounts } from "../../api/jobs";
import { count, duration, millis } from "../../format";
import { type Live, serverNow, useLive } from "../../live";
import { Empty, Loaded } from "../../parts/layout";
import { Ago, Badge, Name } from "../../parts/small";
import { type Column, PAGE_SIZE, Pager, Table } from "../../parts/table";
import { describeAmounts } from "../../resources";
import { arrayHref, href, jobHref, Link, useFields } from "../../router";
import { jobState } from "../../states";
import { Progress } from "./counts";
import { filterOf, isFiltered } from "./filter";
import { idOfRow, type Selection, SelectionBar, Tick, useSelection } from "./selection";

const runTime = ({ latestRun: run }: Job): string | undefined =>
  run?.started && duration((run.ended ? millis(run.ended) : serverNow()) - millis(run.started));

export const StateBadge = ({ job }: { job: Job }): JSX.Element => (
  <Badge kind={jobState(job)}>
    {jobState(job)}
    {job.held && ", held"}
  </Badge>
);

// The command line gives a job such a client id if it has none, so that it can safely send it again.
const GENERATED_CLIENT_ID = /^[0-9a-f]{24}-\w+$/;

function Naming({ job }: { job: Job }): JSX.Element | null {
  const { clientId = "", array, arrayId, arrayIndex = 0 } = job;
  const name = job.name ?? clientId.replace(GENERATED_CLIENT_ID, "");
  const part = array ? `array of ${count(array.tasks, "task")}` : arrayId && `task ${arrayIndex}`;
  if (!name && !part) return null;
  return (
    <>
      <Name>{name}</Name> <small>{part}</small>
    </>
  );
}

const firstColumn = (selection: Selection): Column<Job> => ({
  title: "Job",
  cell: (job) => (
    <span className="ticked">
      <Tick row={job} selection={selection} />
      <Link className="id" to={(job.array ? arrayHref : jobHref)(idOfRow(job))}>
        {idOfRow(job)}
      </Link>
    </span>
  ),
});

const COLUMNS: Column<Job>[] = [
  {
    title: "State",
    isSelfEvident: true,
    cell: (job) => (job.array ? <Progress counts={job.array.byState} /> : <StateBadge job={job} />),
  },
  { title: "Name or client id", isSelfEvident: true, cell: (job) => <Naming job={job} /> },
  {
    title: "Queue",
    cell: ({ queue }) => (
      <Link to={href("jobs", { queue })}>
        <Name>{queue}</Name>
      </Link>
    ),
  },
  {
    title: "Job set",
    cell: ({ queue, jobSet }) => (
      <Link to={href("jobs", { queue, jobSet })}>
        <Name>{jobSet}</Name>
      </Link>
    ),
  },
  { title: "Request", isSelfEvident: true, cell: (job) => describeAmounts(job.request) },
  { title: "Pool", cell: (job) => !job.array && job.latestRun?.pool },
  { title: "Run time", kind: "number", cell: (job) => !job.array && runTime(job) },
  { title: "Submitted", kind: "number", cell: (job) => <Ago time={job.submitted} /> },
];

export function NoJobs(): JSX.Element {
  const [fields] = useFields();
  return isFiltered(fields) || (fields.after ?? fields.skip) ? (
    <Empty title="No job matches">
      Names must match exactly, and the end of an id needs 6 characters.{" "}
      <Link to={href("jobs")}>Show all jobs</Link>
    </Empty>
  ) : (
    <Empty title="There are no jobs yet">
      Run one: <code>berth run -- echo hello</code>
    </Empty>
  );
}

// The API pages only forwards, so the way back is remembered: each page's URL, by that of the next.
const newerPages = new Map<string, string>();

export function JobList({ counts }: { counts: Live<StateCounts> }): JSX.Element {
  const [fields, hrefOf] = useFields();
  const here = hrefOf({});
  const live = useLive(async () => {
    // Whoever asks for one array, or for what is on one node, wants the tasks themselves.
    const foldArrays = !fields.array && !fields.node;
    const paging = { pageSize: PAGE_SIZE, pageToken: fields.after, foldArrays };
    const page = await listJobs(filterOf(fields), paging);
    const older = page.nextPageToken && hrefOf({ after: page.nextPageToken });
    if (older) newerPages.set(older, here);
    return { jobs: page.jobs ?? [], older };
  }, here);
  const shown = live.value?.jobs ?? [];
  const selection = useSelection(here, shown);
  const refresh = (): void => {
    live.refresh();
    counts.refresh();
  };
  return (
    <div className="card">
      <SelectionBar selection={selection} shown={shown} counts={counts.value} onDone={refresh} />
      <Loaded live={live}>
        {({ jobs }) =>
          jobs.length === 0 ? (
            <NoJobs />
          ) : (
            <Table
              label="Jobs"
              columns={[firstColumn(selection), ...COLUMNS]}
              rows={jobs}
              keyOf={idOfRow}
              isStacked
            />
          )
        }
      </Loaded>
      {(fields.after ?? live.value?.older) && (
        <Pager
          steps={[
            ["Newest", fields.after && hrefOf({ after: undefined })],
            ["Newer", newerPages.get(here)],
            ["Older", live.value?.older],
          ]}
        />
      )}
    </div>
  );
}
