// A pool's timeline: what runs, what is reserved, and when waiting jobs should start.

import "./timeline.css";

import { useRef } from "react";

import { listPools, type Pool } from "../../../api/fleet";
import { getTimeline, type Timeline } from "../../../api/timelines";
import { count, millis, number, sum } from "../../../format";
import { useLatest, useLive } from "../../../live";
import { Card, Loaded, NoClusters, Page } from "../../../parts/layout";
import { Choice } from "../../../parts/small";
import { amount, GPU, labelOf, mainResources } from "../../../resources";
import { type Fields, navigate, useFields } from "../../../router";
import { NO_WORK } from "../room";
import { Lanes } from "./lanes";
import { OutlookChart, OutlookTable } from "./outlook";
import { runningLanes, waitingLanes, windowLanes } from "./rows";
import { fittingSpan, Scale, SPANS } from "./scale";

function Sections({ timeline }: { timeline: Timeline }): JSX.Element {
  const { resource, running = [], waiting = [], runningLeftOut = 0, waitingLeftOut = 0 } = timeline;
  const [fields] = useFields();
  const span = SPANS.find(({ name }) => name === fields.span) ?? fittingSpan(timeline);
  const scale = new Scale(millis(timeline.now), span);
  const isTable = fields.view === "table";
  const Outlook = isTable ? OutlookTable : OutlookChart;
  const shared = { resource, scale: isTable ? undefined : scale };
  const listed = sum(waiting.map((row) => row.jobs));
  const untimed = waitingLeftOut + sum(waiting.map((row) => (row.starts ? 0 : row.jobs)));
  return (
    <>
      {timeline.getsNoWork && <p className="notice warning">{NO_WORK}</p>}
      <Card
        title="Outlook"
        heading={`${labelOf(resource)} over the next ${span.label}`}
        aside={`${amount(resource, timeline.capacity)} in all`}
      >
        <Outlook timeline={timeline} scale={scale} />
        <small>
          This is a forecast. Jobs are taken to run to their time limits, or for as long as earlier
          ones like them, and one that has outlasted those for as long again. New jobs, preemption
          and early ends will change it.
          {untimed > 0 &&
            ` It leaves out ${count(untimed, "waiting job")} with no estimate, so less may be free.`}
        </small>
      </Card>
      {timeline.windows && (
        <Lanes title="Maintenance" subject="Window" lanes={windowLanes(timeline)} {...shared} />
      )}
      <Lanes
        title="Waiting"
        subject="In turn"
        aside={`${count(listed + waitingLeftOut, "job")} in line`}
        lanes={waitingLanes(timeline)}
        {...shared}
      >
        <small>
          {waitingLeftOut > 0 && `Not shown: ${number(waitingLeftOut)} more in line. `}
          Jobs that are held, throttled or waiting for others are not in line.
        </small>
      </Lanes>
      <Lanes
        title="Running"
        subject="Largest first"
        aside={count(sum(running.map((row) => row.jobs)) + runningLeftOut, "job")}
        lanes={runningLanes(timeline)}
        {...shared}
      >
        {runningLeftOut > 0 && (
          <small>Not shown: {number(runningLeftOut)} more, which the outlook counts.</small>
        )}
      </Lanes>
    </>
  );
}

/** Where most jobs wait, or else where most GPUs are. */
function busiest(pools: Pool[]): string | undefined {
  const gpus = (pool: Pool): number => pool.resources?.[GPU]?.capacity ?? 0;
  return [...pools].sort(
    (a, b) => (b.queuedJobs ?? 0) - (a.queuedJobs ?? 0) || gpus(b) - gpus(a),
  )[0]?.name;
}

export function PoolTimeline(): JSX.Element {
  const [{ pool, resource, span, view }, hrefOf] = useFields();
  // It stays the same while the view is open, though the queues change.
  const usualPool = useRef<string>();
  const live = useLive(
    async () => {
      const name = pool ?? (usualPool.current ??= busiest(await listPools()));
      return name === undefined ? null : getTimeline(name, resource);
    },
    JSON.stringify([pool, resource]),
  );
  const shown = useLatest(live.value);
  // A refusal names no choices, and the way out of a wrong URL is to choose.
  const hasFailed = live.error !== undefined && !live.value;
  const known = useLive(async () => (hasFailed ? listPools() : undefined), String(hasFailed), {
    once: true,
  }).value;
  const pools = known?.map(({ name }) => name) ?? shown?.pools ?? [];
  const shownPool = pool ?? usualPool.current;
  const resources = known
    ? Object.keys(known.find(({ name }) => name === shownPool)?.resources ?? {})
    : (shown?.resources ?? []);
  const choose = (changes: Fields): void =>
    navigate(hrefOf({ pool: shownPool, ...changes, skip: undefined }));
  return (
    <Page title="Timeline">
      <div className="filters">
        <Choice
          label="Pool"
          value={shownPool}
          options={pools.map((each) => [each, each])}
          onChoose={(pool) => choose({ pool, resource: undefined })}
        />
        <Choice
          label="Resource"
          value={resource ?? shown?.resource}
          options={mainResources(resources).map((each) => [each, labelOf(each)])}
          onChoose={(resource) => choose({ resource })}
        />
        <Choice
          label="Next"
          value={span}
          options={[
            ["", "Fit the jobs"],
            ...SPANS.map(({ name, label }): [string, string] => [name, label]),
          ]}
          onChoose={(span) => choose({ span })}
        />
        <Choice
          label="Show as"
          value={view}
          options={[
            ["", "Chart"],
            ["table", "Table"],
          ]}
          onChoose={(view) => choose({ view })}
        />
      </div>
      <Loaded live={live}>
        {(timeline) => (timeline ? <Sections timeline={timeline} /> : <NoClusters />)}
      </Loaded>
    </Page>
  );
}
