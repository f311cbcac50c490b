import type { Job, Run } from "../../api/jobs";
import type { Timestamp } from "../../api/types";
import { dateAndTime, duration, millis, withLocalTimes } from "../../format";
import { serverNow } from "../../live";
import { Bar } from "../../parts/charts";
import { Card } from "../../parts/layout";
import { Badge } from "../../parts/small";
import { type Column, Table } from "../../parts/table";
import { isLive, jobState, runState } from "../../states";
import { describeEnding } from "./ending";

/** A state that was entered. It lasts until the next step, or still does. */
interface Step {
  state: string;
  at: Timestamp;
  note?: string;
}

function stepsOfRun(run: Run, attempt: string): Step[] {
  const code = `code ${run.exitCode}`;
  const exit = run.exitCode && !run.reason?.includes(code) ? `Exit ${code}. ` : "";
  return [
    {
      state: "leased",
      at: run.leased,
      note: `${attempt}${run.cluster}/${run.node}, pool ${run.pool}`,
    },
    { state: "pending", at: run.pending },
    { state: "running", at: run.started },
    { state: runState(run), at: run.ended, note: exit + withLocalTimes(run.reason) },
  ].flatMap(({ at, ...step }) => (at ? [{ at, ...step }] : []));
}

function stepsOf(job: Job, runs: Run[]): Step[] {
  const state = jobState(job);
  const steps: Step[] = [{ state: "queued", at: job.submitted }];
  runs.forEach((run, index) => {
    steps.push(...stepsOfRun(run, runs.length > 1 ? `Attempt ${index + 1}: ` : ""));
    const isRetried = index + 1 < runs.length || state === "queued";
    if (run.ended && isRetried) steps.push({ state: "queued", at: run.ended });
  });
  const last = steps.at(-1);
  if (!isLive(job) && last?.state !== state) {
    steps.push({ state, at: job.lastChange ?? job.submitted, note: describeEnding(job) });
  } else if (last && state === "cancelled") {
    last.note = describeEnding(job);
  }
  return steps;
}

export function Timeline({ job, runs }: { job: Job; runs: Run[] }): JSX.Element {
  const now = serverNow();
  const spans = stepsOf(job, runs).map((step, index, steps) => {
    const next = steps[index + 1];
    const from = millis(step.at);
    return { ...step, index, from, to: next ? millis(next.at) : isLive(job) ? now : from };
  });
  const start = millis(job.submitted);
  const length = (spans.at(-1)?.to ?? now) - start;
  const columns: Column<(typeof spans)[number]>[] = [
    { title: "State", cell: ({ state }) => <Badge kind={state} /> },
    { title: "Since", cell: ({ at }) => dateAndTime(at) },
    { title: "For", kind: "number", cell: ({ from, to }) => to > from && duration(to - from) },
    { title: "Detail", kind: "prose", cell: ({ note }) => note, isSelfEvident: true },
  ];
  return (
    <Card title="Timeline" aside={`${duration(length)} ${isLive(job) ? "so far" : "in all"}`}>
      <Bar
        stretches={spans.map(({ state, from, to }) => ({
          kind: `state ${state}`,
          from: (from - start) / length,
          to: (to - start) / length,
          title: `${state} for ${duration(to - from)}`,
        }))}
      />
      <Table
        label="Timeline"
        columns={columns}
        rows={spans}
        keyOf={(span) => String(span.index)}
        isStacked
      />
    </Card>
  );
}
