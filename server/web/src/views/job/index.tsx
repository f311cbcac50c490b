import { describeJob, explainJob } from "../../api/jobs";
import type { Job, JobDescription, JobSpec } from "../../api/jobs";
import { useLive } from "../../live";
import { Card, Empty, Loaded, Page } from "../../parts/layout";
import { Badge, Facts } from "../../parts/small";
import { describeAmounts } from "../../resources";
import { href, Link } from "../../router";
import { isLive, jobState } from "../../states";
import { Actions } from "./actions";
import { Logs } from "./logs";
import { Timeline } from "./timeline";
import { JobUsage } from "./usage";

const Why = ({ jobId }: { jobId: string }): JSX.Element => (
  <Card title="Why it waits">
    <Loaded live={useLive(() => explainJob(jobId), jobId)}>
      {({ summary, pools = [] }) => (
        <>
          <p className="lead">{summary}</p>
          {pools.length > 1 && <Facts facts={pools.map(({ pool, reason }) => [pool, reason])} />}
        </>
      )}
    </Loaded>
  </Card>
);

function Summary({ job }: { job: Job }): JSX.Element {
  const { queue, jobSet, latestRun: run } = job;
  const node = run && href("nodes", { cluster: run.cluster, name: run.node });
  return (
    <Card title="Summary">
      <Facts
        facts={[
          ["Name", job.name],
          ["Array index", job.arrayIndex],
          ["Queue", <Link to={href("jobs", { queue })}>{queue}</Link>],
          ["Job set", <Link to={href("jobs", { queue, jobSet })}>{jobSet}</Link>],
          ["Client id", job.clientId],
          ["Owner", job.owner],
          ["Request", describeAmounts(job.request)],
          ["Priority", job.priority ?? 0],
          ["Class", job.priorityClass],
          ["Namespace", job.namespace],
          ["Gang", job.gangId],
          ["Node", node && <Link to={node}>{`${run.cluster}/${run.node}`}</Link>],
        ]}
      />
    </Card>
  );
}

const Metadata = ({ title, entries }: { title: string; entries?: Record<string, string> }) =>
  entries && (
    <Card title={title}>
      <Facts facts={Object.entries(entries)} />
    </Card>
  );

const Spec = ({ spec }: { spec: JobSpec }): JSX.Element => (
  <Card title="Spec" aside="With defaults filled in">
    <pre tabIndex={0}>{JSON.stringify(spec, null, 2)}</pre>
  </Card>
);

function Details({ job, runs = [], spec }: JobDescription): JSX.Element {
  const containers = spec?.podSpec?.containers?.map(({ name }) => name) ?? [];
  return (
    <>
      {job.reason && !isLive(job) && (
        <p className={`notice ${jobState(job) === "cancelled" ? "" : "bad"}`}>{job.reason}</p>
      )}
      <div className="columns">
        <div>
          {jobState(job) === "queued" && <Why jobId={job.jobId} />}
          <Timeline job={job} runs={runs} />
          {spec ? (
            <>
              <Logs jobId={job.jobId} runs={runs} containers={containers} />
              <Spec spec={spec} />
            </>
          ) : (
            <Empty title="Logs, spec and earlier attempts are closed to you">
              They need the verb <code>watch</code> on the queue {job.queue}.
            </Empty>
          )}
        </div>
        <div>
          <Summary job={job} />
          {runs.length > 0 && <JobUsage jobId={job.jobId} />}
          <Metadata title="Labels" entries={spec?.labels} />
          <Metadata title="Annotations" entries={spec?.annotations} />
        </div>
      </div>
    </>
  );
}

export function JobPage({ id }: { id: string }): JSX.Element {
  const live = useLive(() => describeJob(id), id);
  const job = live.value?.job;
  return (
    <Page
      title={`Job ${id}`}
      heading={
        <>
          Job <span className="id">{id}</span> {job && <Badge kind={jobState(job)} />}
        </>
      }
      tools={job && isLive(job) && <Actions job={job} onDone={live.refresh} />}
    >
      <Loaded live={live}>{(description) => <Details {...description} />}</Loaded>
    </Page>
  );
}
