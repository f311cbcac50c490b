import { type ReactNode, useEffect } from "react";

import { describeJob, type Job, type JobDescription, type JobSpec } from "../../api/jobs";
import { useLive } from "../../live";
import { Card, Empty, Loaded, Page } from "../../parts/layout";
import { Facts } from "../../parts/small";
import { arrayHref, href, Link, navigate, nodeHref } from "../../router";
import { isLive, jobState } from "../../states";
import { StateBadge } from "../jobs/list";
import { PipelineCard } from "../pipeline";
import { JobActions } from "./actions";
import { describeEnding } from "./ending";
import { Logs } from "./logs";
import { Summary, Why } from "./summary";
import { Timeline } from "./timeline";
import { JobUsage } from "./usage";

function ownFacts(job: Job): [string, ReactNode][] {
  const { queue, gangId: gang, arrayId, latestRun: run } = job;
  const node = run && nodeHref(run.cluster, run.node);
  return [
    ["Client id", job.clientId],
    ["Priority", job.priority ?? 0],
    [
      "Array",
      arrayId && (
        <Link className="id" to={arrayHref(arrayId)}>
          {arrayId}
        </Link>
      ),
    ],
    ["Array index", job.arrayIndex],
    ["Gang", gang && <Link to={href("jobs", { queue, gang })}>{gang}</Link>],
    ["Node", node && <Link to={node}>{`${run.cluster}/${run.node}`}</Link>],
  ];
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
  return (
    <>
      {!isLive(job) && describeEnding(job) && (
        <p className={`notice ${jobState(job) === "cancelled" ? "" : "bad"}`}>
          {describeEnding(job)}
        </p>
      )}
      <PipelineCard id={job.jobId} />
      <div className="columns">
        <div>
          {jobState(job) === "queued" && <Why id={job.jobId} title="Why it waits" />}
          <Timeline job={job} runs={runs} />
          {spec ? (
            <>
              <Logs {...{ job, runs, spec }} />
              <Spec spec={spec} />
            </>
          ) : (
            <Empty title="Logs, spec and earlier attempts are closed to you">
              They need the verb <code>watch</code> on the queue {job.queue}.
            </Empty>
          )}
        </div>
        <div>
          <Summary job={job} more={ownFacts(job)} />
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
  const isArray = job?.arrayId === id.toLowerCase();
  useEffect(() => {
    if (isArray) navigate(arrayHref(id), { replace: true });
  }, [isArray, id]);
  return (
    <Page
      title={`Job ${id}`}
      heading={
        <>
          Job <span className="id">{id}</span> {job && <StateBadge job={job} />}
        </>
      }
      tools={job && <JobActions job={job} onDone={live.refresh} />}
    >
      <Loaded live={live}>{(description) => <Details {...description} />}</Loaded>
    </Page>
  );
}
