// What would become of a file's jobs.

import { memo, useState } from "react";

import type { Trial } from "../../api/where";
import { count, number, sum, withLocalTimes } from "../../format";
import { Card } from "../../parts/layout";
import { Badge } from "../../parts/small";
import { type Column, Table } from "../../parts/table";
import { FATES, type TriedJob, type Verdict, verdictsOf } from "./verdicts";

const AT_FIRST = 50;
const MOST_OPEN_ROWS = 16;

type GoToLine = (line: number) => void;

export const LineButton = ({ line, goTo }: { line?: number; goTo: GoToLine }) =>
  line ? (
    <button className="line-button" onClick={() => goTo(line)}>
      line {line}
    </button>
  ) : null;

const nameOf = ({ number, name }: TriedJob): string => `Job ${number}${name ? ` (${name})` : ""}`;
const nodeOf = ({ outcome }: TriedJob): string => `${outcome.cluster}/${outcome.node}`;

type PoolVerdict = [pool: string, refusal?: string];

const POOL_COLUMNS: Column<PoolVerdict>[] = [
  { title: "Pool", cell: ([pool]) => pool },
  {
    title: "Verdict",
    cell: ([, refusal]) => <Badge kind={refusal ? "" : "good"}>{refusal ? "no" : "fits"}</Badge>,
  },
  { title: "Reason", kind: "prose", cell: ([, refusal]) => refusal },
];

function detailOf({ fate, jobs }: Verdict): string | undefined {
  const [first] = jobs;
  const { pool } = first.outcome;
  const reason = withLocalTimes(first.outcome.reason);
  if (fate === "rejected") return "No known node could ever take it.";
  if (fate !== "starts") return reason;
  const nodes = new Set(jobs.map(nodeOf)).size;
  const victims = sum(jobs.map(({ outcome }) => outcome.wouldPreempt?.length));
  const place = `On ${nodes > 1 ? count(nodes, "node") : nodeOf(first)} in pool ${pool}`;
  return `${place}${victims ? `, preempting ${count(victims, "job")}` : ""}. ${reason}`;
}

function Members({ fate, jobs, goTo }: Verdict & { goTo: GoToLine }): JSX.Element {
  const [isOpen, setOpen] = useState(jobs.length <= MOST_OPEN_ROWS);
  const columns: Column<TriedJob>[] = [
    { title: "Job", cell: nameOf },
    ...(fate === "starts" ? [{ title: "Node", cell: nodeOf }] : []),
    { title: "In the file", cell: ({ line }) => <LineButton {...{ line, goTo }} /> },
  ];
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{count(jobs.length, jobs[0].gangId ? "member" : "job")}</summary>
      {isOpen && <Table label="Jobs" columns={columns} rows={jobs} keyOf={nameOf} />}
    </details>
  );
}

function VerdictCard(props: Verdict & { goTo: GoToLine; hasQueues: boolean }): JSX.Element {
  const { fate, jobs, goTo, hasQueues } = props;
  const [first] = jobs;
  const { pools = [], reasons = {} } = first.outcome.assignment ?? {};
  const rows = [...pools.map((pool): PoolVerdict => [pool]), ...Object.entries(reasons)];
  const others = jobs.length > 1 ? ` and ${number(jobs.length - 1)} more` : "";
  const detail = detailOf(props);
  return (
    <Card
      title={first.gangId ? `Gang ${first.gangId}` : nameOf(first) + others}
      aside={
        <>
          {hasQueues && first.queue && `Queue ${first.queue} `}
          {jobs.length === 1 && <LineButton line={first.line} goTo={goTo} />}
          <Badge kind={FATES[fate].tone}>{FATES[fate].words}</Badge>
        </>
      }
    >
      {detail && <p>{detail}</p>}
      {rows.length > 0 && (
        <Table label="Verdicts" columns={POOL_COLUMNS} rows={rows} keyOf={([pool]) => pool} />
      )}
      {rows.length === 0 && !detail && <p className="quiet">No cluster has reported its nodes.</p>}
      {jobs.length > 1 && <Members {...props} />}
    </Card>
  );
}

function tallyOf(verdicts: Verdict[]): string {
  return Object.entries(FATES)
    .map(([fate, { words }]) => {
      const jobs = sum(verdicts.map((each) => (each.fate === fate ? each.jobs.length : 0)));
      return jobs > 0 ? `${count(jobs, "job")} ${words}.` : "";
    })
    .filter(Boolean)
    .join(" ");
}

/** Every rejection comes first. Of the rest, a long list is shown on request. */
export const Answer = memo(function Answer({
  trial,
  goTo,
}: {
  trial: Trial;
  goTo: GoToLine;
}): JSX.Element {
  const [showsAll, setShowsAll] = useState(false);
  const verdicts = verdictsOf(trial);
  const { warnings = [] } = trial;
  const bad = verdicts.filter(({ fate }) => FATES[fate].tone === "bad");
  const rest = verdicts.slice(bad.length);
  const most = showsAll ? Infinity : AT_FIRST;
  const hasQueues = new Set(trial.jobs.map(({ queue }) => queue)).size > 1;
  const cardOf = (verdict: Verdict): JSX.Element => (
    <VerdictCard key={verdict.jobs[0].number} {...verdict} {...{ goTo, hasQueues }} />
  );
  const hidden = [
    rest.length > most && count(rest.length - most, "more verdict"),
    warnings.length > most && count(warnings.length - most, "more warning"),
  ].filter(Boolean);
  return (
    <>
      <p className="lead" role="status">
        {tallyOf(verdicts)}
      </p>
      {bad.map(cardOf)}
      {warnings.slice(0, most).map((warning, index) => (
        <p key={index} className="notice warning">
          {warning}
        </p>
      ))}
      {rest.slice(0, most).map(cardOf)}
      {hidden.length > 0 && (
        <button onClick={() => setShowsAll(true)}>Show {hidden.join(" and ")}</button>
      )}
    </>
  );
});
