// What the pages of a job and of an array have in common.

import type { ReactNode } from "react";

import { explainJob, type Job } from "../../api/jobs";
import { withLocalTimes } from "../../format";
import { useLive } from "../../live";
import { Card, Loaded } from "../../parts/layout";
import { Facts } from "../../parts/small";
import { describeAmounts } from "../../resources";
import { href, Link } from "../../router";

export const Why = ({ id, title }: { id: string; title: string }): JSX.Element => (
  <Card title={title}>
    <Loaded live={useLive(() => explainJob(id), id)}>
      {({ summary, pools = [] }) => (
        <>
          <p className="lead">{withLocalTimes(summary)}</p>
          {pools.length > 1 && (
            <Facts facts={pools.map(({ pool, reason }) => [pool, withLocalTimes(reason)])} />
          )}
        </>
      )}
    </Loaded>
  </Card>
);

export function Summary({ job, more }: { job: Job; more: [string, ReactNode][] }): JSX.Element {
  const { queue, jobSet } = job;
  return (
    <Card title="Summary">
      <Facts
        facts={[
          ["Name", job.name],
          ["Queue", <Link to={href("jobs", { queue })}>{queue}</Link>],
          ["Job set", <Link to={href("jobs", { queue, jobSet })}>{jobSet}</Link>],
          ["Owner", job.owner],
          ["Request", describeAmounts(job.request)],
          ["Class", job.priorityClass],
          ["Namespace", job.namespace],
          ...more,
        ]}
      />
    </Card>
  );
}
