// "Where would this run?": each pool's verdict on a job file.

import { useState } from "react";

import { assignPools, dryRun, readJobFile } from "../api/berth";
import { hasStatus, messageOf } from "../api/http";
import type { DryRunOutcome, SubmitRequest } from "../api/types";
import { count, number } from "../format";
import { useAction } from "../live";
import { Card, Empty, Failure, Page } from "../parts/layout";
import { Badge, submitting } from "../parts/small";
import { type Column, Table } from "../parts/table";

const EXAMPLE = `queue: default
jobSetId: trial
jobs:
  - clientId: train
    podSpec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: main
          image: busybox
          resources:
            limits: {cpu: 16, memory: 128Gi, nvidia.com/gpu: 4}
`;
const MOST_CARDS = 50;

/** Of jobs that would fare alike. */
interface Verdict {
  firstJob: string;
  jobs: number;
  outcome: DryRunOutcome;
}

interface Answer {
  verdicts: Verdict[];
  warnings: string[];
}

/** Anybody may ask for pools. Whether a job would start now takes the right to submit it. */
async function outcomesOf(request: SubmitRequest, warnings: Set<string>): Promise<DryRunOutcome[]> {
  let obstacle = "the file names no queue";
  try {
    if (request.queue) return await dryRun({ jobSetId: "trial", ...request });
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    obstacle = messageOf(error);
  }
  warnings.add(`Only the pools are checked, not whether there is room now: ${obstacle}`);
  return (await assignPools(request)).map((assignment) => ({ assignment }));
}

async function judge(text: string): Promise<Answer> {
  const file = await readJobFile(text);
  const warnings = new Set(file.warnings);
  const alike = new Map<string, Verdict>();
  let position = 0;
  for (const request of file.requests) {
    (await outcomesOf(request, warnings)).forEach((outcome, index) => {
      const item = request.jobRequestItems[index];
      const name = item?.annotations?.["berth/name"] ?? item?.clientId;
      const firstJob = `Job ${++position}${name ? ` (${name})` : ""}`;
      const key = JSON.stringify({ ...outcome, node: undefined });
      const verdict = alike.get(key) ?? { firstJob, jobs: 0, outcome };
      alike.set(key, { ...verdict, jobs: verdict.jobs + 1 });
    });
  }
  return { verdicts: [...alike.values()], warnings: [...warnings] };
}

function headline(outcome: DryRunOutcome): [kind: string, word: string, detail?: string] {
  const { assignment, wouldStart, wouldPreempt, cluster, node, pool, reason } = outcome;
  if (outcome.exists) return ["", "exists already", "A job of the queue has its client id."];
  if (assignment?.never) return ["bad", "would be rejected", "No known node could ever take it."];
  if (wouldStart) {
    const victims = wouldPreempt ? `, preempting ${count(wouldPreempt.length, "job")}` : "";
    const place = `On ${cluster}/${node} in pool ${pool}${victims}.`;
    return ["good", "would start now", reason ? `${place} ${reason}` : place];
  }
  if (reason ?? !assignment?.pools) return ["warning", "would wait", reason];
  return ["good", "fits"];
}

type PoolVerdict = [pool: string, refusal?: string];

const COLUMNS: Column<PoolVerdict>[] = [
  { title: "Pool", cell: ([pool]) => pool },
  {
    title: "Verdict",
    cell: ([, refusal]) => <Badge kind={refusal ? "" : "good"}>{refusal ? "no" : "fits"}</Badge>,
  },
  { title: "Reason", kind: "prose", cell: ([, refusal]) => refusal },
];

function VerdictCard({ firstJob, jobs, outcome }: Verdict): JSX.Element {
  const [kind, word, detail] = headline(outcome);
  const { pools = [], reasons = {} } = outcome.assignment ?? {};
  const rows = [...pools.map((pool): PoolVerdict => [pool]), ...Object.entries(reasons)];
  return (
    <Card
      title={jobs > 1 ? `${firstJob} and ${number(jobs - 1)} more` : firstJob}
      aside={<Badge kind={kind}>{word}</Badge>}
    >
      {detail && <p>{detail}</p>}
      {rows.length === 0 ? (
        <p className="quiet">No cluster has reported its nodes.</p>
      ) : (
        <Table label="Verdicts" columns={COLUMNS} rows={rows} keyOf={([pool]) => pool} />
      )}
    </Card>
  );
}

const Verdicts = ({ verdicts, warnings }: Answer): JSX.Element => (
  <>
    {warnings.slice(0, MOST_CARDS).map((warning) => (
      <p key={warning} className="notice warning">
        {warning}
      </p>
    ))}
    {verdicts.slice(0, MOST_CARDS).map((verdict) => (
      <VerdictCard key={verdict.firstJob} {...verdict} />
    ))}
    {verdicts.length > MOST_CARDS && (
      <p className="notice">
        {count(verdicts.length - MOST_CARDS, "more verdict")} left out; <code>berth pools</code>{" "}
        prints them all.
      </p>
    )}
  </>
);

export function Where(): JSX.Element {
  const [answer, setAnswer] = useState<Answer>();
  const action = useAction();
  const check = ({ text = "" }): void =>
    action.run(async () => {
      setAnswer(undefined);
      setAnswer(await judge(text));
    });
  return (
    <Page title="Where would this run?">
      <div className="columns even">
        <form className="card stack" onSubmit={submitting(check)}>
          <label>
            <span>Job file, Kubernetes manifests or sbatch script</span>
            <textarea
              name="text"
              rows={22}
              wrap="off"
              spellCheck={false}
              defaultValue={EXAMPLE}
              onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) => {
                if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.form?.requestSubmit();
              }}
            />
          </label>
          <div className="buttons">
            <span className="quiet">Nothing is submitted. Ctrl+Enter checks too.</span>
            <button className="primary" aria-busy={action.isBusy}>
              Check
            </button>
          </div>
        </form>
        <div aria-live="polite">
          <Failure error={action.error} />
          {answer && <Verdicts {...answer} />}
          {!answer && !action.error && (
            <Empty title={action.isBusy ? "Checking…" : "Paste a job file, and check it"}>
              Each pool says whether the jobs fit it, and if not, why.
            </Empty>
          )}
        </div>
      </div>
    </Page>
  );
}
