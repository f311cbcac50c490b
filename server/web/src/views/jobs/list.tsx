import { listJobs } from "../../api/jobs";
import type { Job } from "../../api/jobs";
import { duration, millis } from "../../format";
import { useLive } from "../../live";
import { Empty, Loaded } from "../../parts/layout";
import { Ago, Badge } from "../../parts/small";
import { type Column, PAGE_SIZE, Pager, Table } from "../../parts/table";
import { describeAmounts } from "../../resources";
import { href, jobHref, Link, useFields } from "../../router";
import { jobState } from "../../states";
import { filterOf, isFiltered } from "./filter";

const runTime = ({ latestRun: run }: Job): string | undefined =>
  run?.started && duration((run.ended ? millis(run.ended) : Date.now()) - millis(run.started));

const COLUMNS: Column<Job>[] = [
  {
    title: "Job",
    cell: (job) => (
      <Link className="id" to={jobHref(job.jobId)}>
        {job.jobId}
      </Link>
    ),
  },
  { title: "State", cell: (job) => <Badge kind={jobState(job)} /> },
  { title: "Client id", cell: (job) => <span title={job.clientId}>{job.clientId}</span> },
  { title: "Queue", cell: ({ queue }) => <Link to={href("jobs", { queue })}>{queue}</Link> },
  {
    title: "Job set",
    cell: ({ queue, jobSet }) => <Link to={href("jobs", { queue, jobSet })}>{jobSet}</Link>,
  },
  { title: "Request", cell: (job) => describeAmounts(job.request) },
  { title: "Pool", cell: (job) => job.latestRun?.pool },
  { title: "Run time", kind: "number", cell: runTime },
  { title: "Submitted", kind: "number", cell: (job) => <Ago time={job.submitted} /> },
];

export function NoJobs(): JSX.Element {
  const [fields] = useFields();
  return isFiltered(fields) || (fields.after ?? fields.skip) ? (
    <Empty title="No job matches">
      Names must match exactly. <Link to={href("jobs")}>Show all jobs</Link>
    </Empty>
  ) : (
    <Empty title="There are no jobs yet">
      Run one: <code>berth run -- echo hello</code>
    </Empty>
  );
}

// The API pages only forwards, so the way back is remembered: each page's URL, by that of the next.
const newerPages = new Map<string, string>();

export function JobList(): JSX.Element {
  const [fields, hrefOf] = useFields();
  const here = hrefOf({});
  const live = useLive(async () => {
    const page = await listJobs(filterOf(fields), { pageSize: PAGE_SIZE, pageToken: fields.after });
    const older = page.nextPageToken && hrefOf({ after: page.nextPageToken });
    if (older) newerPages.set(older, here);
    return { jobs: page.jobs ?? [], older };
  }, here);
  return (
    <div className="card">
      <Loaded live={live}>
        {({ jobs }) =>
          jobs.length === 0 ? (
            <NoJobs />
          ) : (
            <Table label="Jobs" columns={COLUMNS} rows={jobs} keyOf={(job) => job.jobId} />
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
